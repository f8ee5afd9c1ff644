// Puts pi sessions on tieline.
// It only translates: each event goes to `tieline hook pi`, and the node decides what happens.
import { spawn } from "node:child_process"

const PROGRAM = "tieline"
const HOOK_TIMEOUT_MS = 15000
const WAKE_STATUS = 2
const EDITS = ["edit", "write"]
// Why a session starts or ends, in the node's words. After these the window keeps its seat.
const KEEPING = { new: "clear", fork: "clear", reload: "clear" }
const SERVED = Symbol.for("tieline.sessions")

function run(flags, input, options) {
  return new Promise((resolve) => {
    const child = spawn(PROGRAM, ["hook", "pi", ...flags], options)
    const result = { stdout: "", stderr: "" }
    for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (result[name] += text))
    child.on("error", () => resolve(result)).on("close", (status) => resolve({ ...result, status }))
    child.stdin.on("error", () => {}).end(JSON.stringify(input))
  })
}

const message = (content, display) => ({ customType: "tieline", content, display })

export default function (pi) {
  // pi can load this twice, from the user's folder and the project's. One copy serves each session.
  const served = (globalThis[SERVED] ??= new Set())
  let session, closed, listening, failure, status
  let isInDialog = false
  let queue = Promise.resolve()
  // pi writes over its command line, so its children learn from these what runs them.
  process.env.PI_TIELINE_PID = String(process.pid)

  // Events reach the node one at a time, in order. The result is any text for the model.
  function report(hook_event_name, fields = {}) {
    if (!session) return
    const input = { hook_event_name, ...session, ...fields }
    queue = queue
      .then(async () => {
        const { stdout } = await run([], input, { timeout: HOOK_TIMEOUT_MS })
        const output = stdout ? JSON.parse(stdout).hookSpecificOutput : undefined
        return output?.additionalContext ?? output?.permissionDecisionReason
      })
      .catch(() => {})
    return queue
  }

  function listen() {
    const loop = async ({ signal }) => {
      while (session) {
        const { status, stderr } = await run(["--wait"], session, { signal })
        if (status !== WAKE_STATUS || signal.aborted) return
        pi.sendMessage(message(stderr, true), { triggerTurn: true, deliverAs: "followUp" })
      }
    }
    if (session) listening ??= loop(closed).catch(() => {}).finally(() => (listening = undefined))
  }

  async function greet(source) {
    const greeting = await report("start", { source })
    if (greeting) pi.sendMessage(message(greeting, false), { triggerTurn: false })
  }

  pi.on("session_start", async ({ reason }, ctx) => {
    const session_id = ctx.sessionManager.getSessionId()
    if (served.has(session_id)) return
    served.add(session_id)
    process.env.PI_TIELINE_MODE = ctx.mode
    session = { session_id, cwd: ctx.cwd }
    closed = new AbortController()
    await greet(KEEPING[reason] ?? reason)
    if (ctx.hasUI) listen()
  })
  pi.on("session_compact", () => greet("compact"))
  pi.on("session_shutdown", async ({ reason }) => {
    closed?.abort()
    await report("end", { reason: KEEPING[reason] ?? reason })
    served.delete(session?.session_id)
    session = undefined
  })

  pi.on("before_agent_start", async (event, ctx) => {
    failure = status = undefined
    if (ctx.hasUI) listen()
    const note = await report("prompt", { prompt: event.prompt ?? String(event.message?.content ?? "") })
    if (note) return { message: message(note, false) }
  })
  pi.on("after_provider_response", (event) => void (status = event.status))
  pi.on("agent_end", ({ messages }) => {
    failure = messages.findLast(({ role }) => role === "assistant")?.stopReason === "error"
  })
  pi.on("agent_settled", ({ aborted }) => (failure && !aborted ? report("failed", { error: String(status ?? "") }) : report("idle")))

  pi.on("tool_call", async ({ toolName, input }) => {
    const reason = EDITS.includes(toolName) && (await report("edit", { tool_name: toolName, tool_input: { path: input.path } }))
    if (reason) return { block: true, reason }
  })
  pi.on("tool_result", async ({ toolName, input, content, structuredContent, isError, parentToolCallId }) => {
    // The result of a call that a script makes goes to the script, so a note in it would be lost.
    const text = await report("tool", { tool_name: toolName, tool_input: { path: input.path }, error: isError ? "failed" : "" })
    if (text && parentToolCallId) pi.sendMessage(message(text, false))
    else if (text) return { content: [...content, { type: "text", text }], structuredContent }
  })

  pi.on("ui_prompt_start", ({ kind, title }, ctx) => {
    isInDialog = !ctx.isIdle()
    if (isInDialog) return report("dialog", { details: { type: kind, title } })
  })
  pi.on("ui_prompt_end", (_, ctx) => {
    if (isInDialog) return report(ctx.isIdle() ? "idle" : "dialog_closed")
  })
}
