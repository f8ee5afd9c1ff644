// Puts OpenCode sessions on tieline.
// It only translates: each event goes to `tieline hook opencode`, and the node decides what happens.
import { spawn } from "node:child_process"

const PROGRAM = "tieline"
const HOOK_TIMEOUT_MS = 15000
const WAKE_STATUS = 2
const DIALOG_ENDS = ["permission.replied", "question.replied", "question.rejected"]
const EDITS = ["edit", "write", "apply_patch"]

// OpenCode can load a plugin twice, from the user's folder and the project's. One copy serves each directory.
const served = (globalThis[Symbol.for("tieline.directories")] ??= new Set())

function run(flags, input, options) {
  return new Promise((resolve) => {
    const child = spawn(PROGRAM, ["hook", "opencode", ...flags], options)
    const result = { stdout: "", stderr: "" }
    for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (result[name] += text))
    child.on("error", () => resolve(result)).on("close", (status) => resolve({ ...result, status }))
    child.stdin.on("error", () => {}).end(JSON.stringify(input))
  })
}

export const Tieline = async ({ client, directory }) => {
  if (served.has(directory)) return {}
  served.add(directory)
  const disposed = new AbortController()
  const roots = new Map()
  const seats = new Map()
  const calls = new Map() // The arguments of each tool call that is under way.
  const dialogs = new Map() // For each open dialog, what ends the hook that waits at it.
  let queue = Promise.resolve()

  // A subagent is a session of its own, and acts for the seat of the session at the top.
  async function rootOf(id) {
    if (!roots.has(id)) {
      const parent = (await client.session.get({ path: { id } })).data?.parentID
      roots.set(id, parent ? await rootOf(parent) : id)
    }
    return roots.get(id)
  }

  async function send(id, hook_event_name, fields) {
    const input = { hook_event_name, session_id: id, cwd: directory, ...fields }
    const { stdout } = await run([], input, { timeout: HOOK_TIMEOUT_MS })
    const output = stdout ? JSON.parse(stdout).hookSpecificOutput : undefined
    return output?.additionalContext ?? output?.permissionDecisionReason
  }

  async function listen(id, seat) {
    for (;;) {
      const { status, stderr } = await run(["--wait"], { session_id: id, cwd: directory }, { signal: disposed.signal })
      if (status !== WAKE_STATUS) return
      // Without those of the last prompt, a wake-up would change the agent, model and reasoning level.
      await client.session.promptAsync({ path: { id }, body: { ...seat.mode, parts: [{ type: "text", text: stderr }] } })
    }
  }

  // Events reach the node one at a time, in order. The result is any text for the model.
  function report(id, name, fields = {}) {
    queue = queue
      .then(async () => {
        const root = await rootOf(id)
        let news
        if (!seats.has(root)) {
          if (name !== "prompt") return
          // The greeting's last line tells of this moment, so it is not repeated with every request.
          const lines = ((await send(root, "start", { source: "startup" })) ?? "").split("\n")
          news = lines.pop()
          seats.set(root, { greeting: lines.join("\n") })
        }
        const seat = seats.get(root)
        if (name === "prompt") seat.listening ??= listen(root, seat).catch(() => {}).finally(() => delete seat.listening)
        const note = await send(root, name, { ...fields, agent_id: root === id ? undefined : id })
        return [news, note].filter(Boolean).join("\n")
      })
      .catch(() => {})
    return queue
  }

  // The dialog stays on the screen meanwhile, and OpenCode takes whichever reply comes first.
  async function ask({ id, sessionID, permission, patterns, metadata, tool }) {
    const closed = new AbortController()
    dialogs.set(id, closed)
    const fields = { tool_name: permission, tool_input: { ...calls.get(tool?.callID)?.args, ...metadata, patterns } }
    await report(sessionID, "dialog", fields)
    const input = { hook_event_name: "dialog", session_id: await rootOf(sessionID), cwd: directory, ...fields }
    const { stdout } = await run(["--dialog"], input, { signal: AbortSignal.any([closed.signal, disposed.signal]) })
    if (!dialogs.delete(id) || !stdout) return
    const { behavior, message } = JSON.parse(stdout).hookSpecificOutput.decision
    // A plugin's client has no method for this route, which alone takes a reason.
    const body = { reply: behavior === "allow" ? "once" : "reject", message }
    await client._client.post({ url: `/permission/${id}/reply`, body, headers: { "content-type": "application/json" } })
  }

  return {
    async event({ event: { type, properties } }) {
      const id = properties?.sessionID
      if (type === "permission.asked") ask(properties).catch(() => {})
      if (type === "question.asked") await report(id, "question", { tool_name: "question", tool_input: { questions: properties.questions } })
      if (DIALOG_ENDS.includes(type)) {
        dialogs.get(properties.requestID)?.abort()
        dialogs.delete(properties.requestID)
        await report(id, "dialog_closed")
      }
      if (type === "session.idle") for (const [key, call] of calls) if (call.sessionID === id) calls.delete(key)
      if (type === "session.error" && id && properties.error?.name !== "MessageAbortedError") {
        await report(id, "failed", { error: String(properties.error?.data?.statusCode ?? "") })
      }
      if (type === "session.idle") await report(id, "idle")
      if (type === "session.compacted") await report(id, "start", { source: "compact" })
      if (type === "session.deleted" && seats.has(properties.info.id)) await report(properties.info.id, "end")
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      const text = parts.find((part) => part.type === "text" && !part.synthetic)
      const note = await report(sessionID, "prompt", { prompt: text?.text ?? "" })
      const { variant = message.variant, ...model } = message.model
      if (seats.has(sessionID)) seats.get(sessionID).mode = { agent: message.agent, model, variant }
      if (note && text) parts.push({ ...text, id: `${text.id}t`, text: note, synthetic: true })
    },
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      const greeting = seats.get(sessionID)?.greeting
      if (greeting) system.push(greeting)
    },
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      calls.set(callID, { sessionID, args })
      const warning = EDITS.includes(tool) && (await report(sessionID, "edit", { tool_name: tool, tool_input: args }))
      if (warning) throw new Error(warning)
      if (!tool.startsWith("tieline_")) return
      args._session = await rootOf(sessionID)
      args._subagent = args._session !== sessionID
    },
    async "tool.execute.after"({ tool, sessionID, callID, args }, output) {
      calls.delete(callID)
      const note = await report(sessionID, "tool", { tool_name: tool, tool_input: args })
      if (!note) return
      if (output.content) output.content.push({ type: "text", text: note })
      else output.output += `\n\n${note}`
    },
    async "shell.env"({ sessionID }, { env }) {
      if (!sessionID) return
      env.OPENCODE_SESSION_ID = await rootOf(sessionID)
      env.OPENCODE_SUBAGENT = env.OPENCODE_SESSION_ID === sessionID ? "" : "1"
    },
    async dispose() {
      served.delete(directory)
      disposed.abort()
    },
  }
}
