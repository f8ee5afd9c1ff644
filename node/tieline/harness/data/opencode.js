// Puts OpenCode sessions on tieline.
// It only translates: each event goes to `tieline hook opencode`, and the node decides what happens.
import { spawn } from "node:child_process"

const PROGRAM = "tieline"
const HOOK_TIMEOUT_MS = 15000
const WAKE_STATUS = 2
const DIALOGS = {
  "permission.asked": "dialog",
  "question.asked": "dialog",
  "permission.replied": "dialog_closed",
  "question.replied": "dialog_closed",
  "question.rejected": "dialog_closed",
}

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
    return stdout ? JSON.parse(stdout).hookSpecificOutput?.additionalContext : undefined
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

  return {
    async event({ event: { type, properties } }) {
      const id = properties?.sessionID
      if (type in DIALOGS) await report(id, DIALOGS[type])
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
    async "tool.execute.before"({ tool, sessionID }, { args }) {
      if (!tool.startsWith("tieline_")) return
      args._session = await rootOf(sessionID)
      args._subagent = args._session !== sessionID
    },
    async "tool.execute.after"({ tool, sessionID, args }, output) {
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
