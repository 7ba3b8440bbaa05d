// A mod cannot start a compaction mid-turn, but it can answer one. So when Python says that a distillation is due,
// the client's threshold is lowered ("armed") until the compaction that this brings on has reached us.
const ARMED_PERCENT = "0.01"
const ARMED_WINDOW = "1000000"
const ARMED_AT_MOST_MS = 3000
const SHELL_START_MS = 100

const loops = new Map() // The main conversation and each subagent.
const due = new Set()
let usersVariables // While armed, what to put back.
let disarmedAt = 0
let switching = Promise.resolve()
let shellStartedAt = 0
let resumed

function loopOf(agentId = "") {
  if (!loops.has(agentId)) loops.set(agentId, { steps: [], readyAt: Date.now() })
  return loops.get(agentId)
}

async function variables($) {
  await switching
  return usersVariables ?? readVariables($)
}

async function readVariables($) {
  return {
    CLAUDE_AUTOCOMPACT_PCT_OVERRIDE: await $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"),
    CLAUDE_CODE_AUTO_COMPACT_WINDOW: await $.env.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW"),
    DISABLE_AUTO_COMPACT: await $.env.get("DISABLE_AUTO_COMPACT"),
    DISABLE_COMPACT: await $.env.get("DISABLE_COMPACT"),
  }
}

async function setVariables($, percent, size) {
  await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", percent)
  await $.env.set("CLAUDE_CODE_AUTO_COMPACT_WINDOW", size)
}

async function matchVariablesToDue($) {
  if (due.size && !usersVariables) {
    usersVariables = await readVariables($)
    await $.clock.sleep(Math.max(0, shellStartedAt + SHELL_START_MS - Date.now())) // A shell would inherit ours.
    await setVariables($, ARMED_PERCENT, ARMED_WINDOW)
  } else if (!due.size && usersVariables) {
    await setVariables($, usersVariables.CLAUDE_AUTOCOMPACT_PCT_OVERRIDE, usersVariables.CLAUDE_CODE_AUTO_COMPACT_WINDOW)
    usersVariables = undefined
    disarmedAt = Date.now()
  }
}

// The variables belong to the whole process, so loops take turns at them.
async function setDue($, loop, isDue) {
  loop.deadline?.cancel()
  if (isDue) loop.deadline = $.clock.after(ARMED_AT_MOST_MS, () => setDue($, loop, false))
  isDue ? due.add(loop) : due.delete(loop)
  switching = switching.then(() => matchVariablesToDue($)).catch(error => fault($, "autopilot", String(error)))
  await switching
}

async function tell($, agentId, news) {
  const loop = loopOf(agentId)
  const happened = { steps: loop.steps.splice(0), compacted_to_tokens: loop.compactedTo }
  loop.compactedTo = undefined
  if (faults >= FAULT_LIMIT) return
  const messages = loop.stale ? await $.session.messages({ as: "api", agentId }) : undefined
  const history = Array.isArray(messages) ? { messages } : {}
  const answer = await ask($, "autopilot", { ...CTXTOLL_OPTIONS, agent_id: agentId, ...happened, ...history, ...news })
  loop.stale = answer?.stale ?? true
  return answer?.due
}

async function beforeRequest($, agentId, news) {
  const loop = loopOf(agentId)
  const [usage, { autoCompactEnabled, autoCompactWindow, modelSettings }] = await Promise.all([
    $.session.usage(),
    $.settings.read(),
  ])
  const isDue = await tell($, agentId, {
    ...news,
    window_tokens: news.window_tokens ?? usage.context.window,
    expires_ms: agentId ? undefined : usage.promptCache?.expiresAt,
    settings: { autoCompactEnabled, autoCompactWindow, modelSettings },
    variables: await variables($),
  })
  // A workflow's agents cannot be read in the API form, which alone shows what must not be lost.
  if (isDue && (!agentId || Array.isArray(await $.session.messages({ as: "api", agentId, last: 1 })))) {
    await setDue($, loop, true)
  }
  loop.readyAt = Date.now()
}

// Whether this loop may have met our threshold and not the user's.
function metOurThreshold(e) {
  const readyAt = loops.get(e.agentId ?? "")?.readyAt ?? Date.now() - ARMED_AT_MOST_MS
  return e.trigger !== "manual" && e.trigger !== "plugin" && (usersVariables !== undefined || disarmedAt >= readyAt)
}

export function register(on) {
  on("classic.SessionStart", async ($, e, next) => {
    if (e.source === "compact") return isOurRestart(e) ? {} : next(e)
    loops.delete("")
    loopOf().stale = e.source !== "startup" && e.source !== "clear"
    resumed = e.context_tokens ? { context_tokens: e.context_tokens, expired: e.prompt_cache_likely_expired } : undefined
    return next(e)
  })

  on("prompt.submit", async ($, e, next) => {
    if (e.turnId) return next(e)
    const news = { event: "prompt", prompt_chars: e.text.length, model: await $.session.model(), resumed }
    resumed = undefined
    await beforeRequest($, undefined, news)
    const entered = await next(e)
    if (entered.drop !== undefined) await setDue($, loopOf(), false)
    return entered
  })

  on("classic.PostToolBatch", async ($, e, next) => {
    const answer = await next(e)
    const calls = e.tool_calls.map(call => [call.tool_use_id, call.tool_name, call.tool_input, call.tool_response])
    await beforeRequest($, e.agent_id, { event: "results", calls, window_tokens: e.context_window?.context_window_size })
    return answer
  })

  on("turn.step", async function* ($, e, next) {
    const loop = loopOf(e.agentId)
    if (!e.agentId) await land($)
    if (due.has(loop)) await setDue($, loop, false)
    const sent_ms = Date.now()
    const response = yield* next(e)
    if (response.usage) loop.steps.push({ usage: response.usage, sent_ms, reply_chars: response.answer.length })
    loop.readyAt = Date.now()
    return response
  })

  on("turn.complete", async ($, e, next) => {
    if (!e.agentId) await land($)
    await setDue($, loopOf(e.agentId), false)
    await tell($, e.agentId, { event: "end" })
    return next(e)
  })

  on("tool.run", { tool: /^(Bash|PowerShell|Monitor)$/ }, async ($, e, next) => {
    for (let waited = 0; usersVariables && waited < ARMED_AT_MOST_MS; waited += 10) await $.clock.sleep(10)
    if (loops.size > 1) shellStartedAt = Date.now()
    return next(e)
  })

  on("ui.render", { component: /^(UserMessage|AssistantMessage|ToolGroup|TurnDuration)$/ }, drawOnce)

  on("session.compact", async ($, e, next) => {
    const loop = loops.get(e.agentId ?? "")
    if (!metOurThreshold(e)) {
      const done = await next(e)
      if (loop && done.messages && e.trigger !== "precompute") {
        loop.compactedTo = done.tokensAfter ?? 0
        loop.stale = true
      }
      return done
    }
    if (e.trigger !== "auto" || !due.has(loop)) return { skip: "ctxtoll is distilling another conversation." }
    await setDue($, loop, false)
    return rewrite($, e, CTXTOLL_OPTIONS).catch(error => skipAfterFault($, error))
  }).catch(($, e, next) => (next.called || !metOurThreshold(e) ? next(e) : { skip: "ctxtoll met a fault." }))
}
