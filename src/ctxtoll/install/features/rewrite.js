// Shared by autopilot and the in-place commands: hands the history to Python, and what comes back to the client.
const TIMEOUT_MS = 5000
const COMMAND_TIMEOUT_MS = 60000
const FAULT_LIMIT = 3
let faults = 0
const NOTE_OPENING = "[ctxtoll: a log of earlier tool calls"
let landing // From our answer to the main conversation's compaction until the client goes on.
let restarts = 0 // Compactions of ours whose SessionStart is still to come.
const repeatedRows = new Set()
const turnEnds = new Map() // A "Worked for 3s" row is no message, so only its milliseconds show it to be a copy.

async function fault($, hook, reason) {
  faults += 1
  if (faults === FAULT_LIMIT) $.ui.log("Stood down after repeated faults. `ctxtoll doctor` says why.")
  await ctxtoll($, "mod_fault", { hook, reason }, 1000).catch(() => {})
}

// Python's answer, or undefined after a fault.
async function ask($, hook, payload) {
  try {
    const known = { session_id: await $.session.id(), version: (await $.session.version()).version }
    const timeoutMs = payload.command ? COMMAND_TIMEOUT_MS : TIMEOUT_MS
    const answer = await ctxtoll($, hook, { ...known, ...payload }, timeoutMs)
    if (Object.keys(answer).length) return answer
    await fault($, hook)
  } catch (error) {
    if (!String(error).endsWith(" aborted")) await fault($, hook, String(error)) // Aborted: the user pressed Esc.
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
  restarts += 1
  if (e.agentId) $.ui.log(answer.line)
  else landing = { line: answer.line, rows: history.length, lastOld: e.messages.at(-1).handle }
  return { messages: history }
}

async function skipAfterFault($, error) {
  await fault($, "rewrite", String(error))
  return { skip: "ctxtoll met a fault, so nothing was changed." }
}

// What SessionStart hooks said at first is still in the history, and would be added again each time.
function isOurRestart(e) {
  if (e.source !== "compact" || !restarts) return false
  restarts -= 1
  return true
}

// By now the client has stored the kept rows again under new ids, so our line comes below them.
async function land($) {
  if (!landing) return
  const { line, rows, lastOld } = landing
  landing = undefined
  $.ui.log(line)
  // Only the terminal goes on listing the old rows. A few rows of a command may follow the copies.
  const listed = await $.session.messages({ last: Math.min(rows + 16, 4096) })
  const first = listed.findIndex(row => row.uuid === lastOld) + 1
  if (!first) return
  for (const { uuid } of listed.slice(first, first + rows)) repeatedRows.add(uuid)
  $.ui.invalidate("ui.render")
}

// Full screen, the kept rows would be drawn a second time under the first. Inline, the client clears the first.
async function drawOnce($, e, next) {
  if (e.component === "TurnDuration") {
    if (!turnEnds.has(e.props.durationMs)) turnEnds.set(e.props.durationMs, e.requestId)
    if (repeatedRows.size && turnEnds.get(e.props.durationMs) !== e.requestId) repeatedRows.add(e.requestId)
  }
  const isRepeat = e.viewport?.isFullscreen && repeatedRows.has(e.requestId.replace("collapsed-", ""))
  const isNote = e.component === "UserMessage" && !e.props.isExpanded && e.props.text.startsWith(NOTE_OPENING)
  return isRepeat || isNote ? $.ui.resolve(e).Box({}) : next(e)
}
