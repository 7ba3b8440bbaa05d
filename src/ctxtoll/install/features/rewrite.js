// Shared by autopilot and the in-place commands: hands the history to Python, and what comes back to the client.
const TIMEOUT_MS = 5000
const FAULT_LIMIT = 3
let faults = 0
// From our answer to a compaction until the client goes on. Meanwhile it stores, and would draw, each kept row again.
let landing = false
const repeatedRows = new Set()

async function fault($, hook, reason) {
  faults += 1
  if (faults === FAULT_LIMIT) $.ui.log("Stood down after repeated faults. `ctxtoll doctor` says why.")
  await ctxtoll($, "mod_fault", { hook, reason }, 1000).catch(() => {})
}

// Python's answer, or undefined after a fault.
async function ask($, hook, payload) {
  try {
    const known = { session_id: await $.session.id(), version: (await $.session.version()).version }
    const answer = await ctxtoll($, hook, { ...known, ...payload }, TIMEOUT_MS)
    if (Object.keys(answer).length) return answer
    await fault($, hook)
  } catch (error) {
    await fault($, hook, String(error))
  }
}

// The answer to a compaction of ours. Anything but a history or a skip would make the client buy a summary.
async function rewrite($, e, payload) {
  const messages = await $.session.messages({ as: "api", agentId: e.agentId })
  const rows = e.messages.map(row => ({
    role: row.role,
    text: row.text,
    toolUses: row.toolUses.map(({ tool_use_id }) => ({ tool_use_id })),
    toolResults: row.toolResults?.map(({ tool_use_id, text }) => ({ tool_use_id, text })),
  }))
  const answer = await ask($, "rewrite", { ...payload, agent_id: e.agentId, rows, messages })
  if (!answer?.history) return { skip: answer?.line ?? "ctxtoll met a fault, so nothing was changed." }
  const history = answer.history.map(entry => (typeof entry === "number" ? e.messages[entry] : entry))
  if (!history.length || !history.every(row => row?.role)) throw new Error("the new history is malformed")
  $.ui.log(answer.line)
  landing ||= !e.agentId
  return { messages: history }
}

async function skipAfterFault($, error) {
  await fault($, "rewrite", String(error))
  return { skip: "ctxtoll met a fault, so nothing was changed." }
}

async function noteRepeatedRow($, e) {
  if (!landing || e.agentId) return
  repeatedRows.add(e.uuid)
  if (repeatedRows.size === 1) $.ui.invalidate("ui.render")
}

async function drawOnce($, e, next) {
  return repeatedRows.has(e.requestId) ? $.ui.resolve(e).Box({}) : next(e)
}
