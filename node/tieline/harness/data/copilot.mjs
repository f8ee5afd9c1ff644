// Wakes an idle Copilot CLI session for tieline, and reports the ends of turns that no hook does.
// It only translates: each event goes to `tieline hook copilot`, and the node decides what happens.
import { spawn } from "node:child_process"
import { joinSession } from "@github/copilot-sdk/extension"

const PROGRAM = "tieline"
const HOOK_TIMEOUT_MS = 15000
const WAKE_STATUS = 2

const session = await joinSession({})
const closed = new AbortController()
const env = { ...process.env, COPILOT_PROJECT_DIR: process.cwd() }
let queue = Promise.resolve()
let listening

function run(flags, fields, options) {
  return new Promise((resolve) => {
    const child = spawn(PROGRAM, ["hook", "copilot", ...flags], { env, stdio: ["pipe", "ignore", "pipe"], ...options })
    let stderr = ""
    child.stderr.setEncoding("utf8").on("data", (text) => (stderr += text))
    child.on("error", () => resolve({})).on("close", (status) => resolve({ status, stderr }))
    child.stdin.on("error", () => {}).end(JSON.stringify({ session_id: session.sessionId, cwd: process.cwd(), ...fields }))
  })
}

// Events reach the node one at a time, in order.
function report(hook_event_name, fields) {
  return (queue = queue.then(() => run([], { hook_event_name, ...fields }, { timeout: HOOK_TIMEOUT_MS })))
}

async function wait() {
  for (;;) {
    const { status, stderr } = await run(["--wait"], {}, { signal: closed.signal })
    if (status !== WAKE_STATUS) return
    await session.send({ prompt: stderr })
  }
}

function listen() {
  listening ??= wait().catch(() => {}).finally(() => (listening = undefined))
}

let error
session.on(({ type, data, agentId }) => {
  if (agentId) return
  if (type === "assistant.turn_start") error = undefined
  if (type === "session.error") error = String(data.statusCode ?? "")
  if (type === "session.idle") {
    if (error !== undefined) report("failed", { error })
    else if (data.aborted) report("aborted")
    error = undefined
    listen()
  }
})
process.on("exit", () => closed.abort()).on("SIGTERM", () => process.exit(0))

await report("opened", { source: "new" })
listen()
