// No hook may change what a failing command printed. This hands it to the filter, and leaves it marked as a failure.
const calls = new Map() // A result names only its call's id.

async function filtered($, block) {
  const call = calls.get(block.tool_use_id)
  calls.delete(block.tool_use_id)
  // Refusals are errors too, and hold the user's words.
  if (!call || !block.is_error || typeof block.content !== "string" || !block.content.startsWith("Exit code ")) return block
  const payload = { ...call, session_id: await $.session.id(), error: block.content }
  const { error } = await ctxtoll($, "filter", payload)
  return error ? { ...block, content: error } : block
}

export function register(on) {
  on("tool.call", { tool: "Bash" }, ($, e, next) => {
    calls.set(e.tool_use_id, { tool_input: { command: e.command }, agent_id: e.agentId })
    return next(e)
  })
  on("session.append", { door: "tool-result" }, async ($, e, next) => {
    const content = []
    for (const block of e.message.content) content.push(await filtered($, block))
    return next(content.every((block, at) => block === e.message.content[at]) ? e : { ...e, message: { ...e.message, content } })
  })
}
