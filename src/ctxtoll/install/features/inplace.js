// Only a compaction can replace the history, so each command runs /compact with words that mark it as ours.
const MARK = "by ctxtoll /"
let resumed = {} // Until its first response, the client says what it knows only at the start.

function commandOf(e) {
  const command = e.instructions?.startsWith(MARK) ? e.instructions.slice(MARK.length) : ""
  return e.trigger === "manual" && ["distill", "trim-images"].includes(command) ? command : undefined
}

// The client runs a command only once the one that asks for it has ended.
async function compactSoon($, command) {
  await $.clock.sleep(0)
  try {
    await $.command.run({ command: "compact", args: MARK + command })
  } catch (error) {
    $.ui.log(`Nothing was changed: ${error.message}. \`ctxtoll ${command}\` writes a copy instead.`)
  }
  await land($)
}

async function figures($, e) {
  const { context, promptCache } = await $.session.usage()
  return {
    command: commandOf(e),
    model: await $.session.model(),
    context_tokens: context.tokens ?? resumed.context_tokens ?? 0,
    expires_ms: promptCache?.expiresAt ?? (resumed.prompt_cache_likely_expired ? 1 : 0),
    ttl: promptCache?.ttl,
  }
}

export function register(on) {
  on("classic.SessionStart", async ($, e, next) => {
    resumed = e
    return isOurRestart(e) ? {} : next(e)
  })

  // Passed on, the command reaches the plain hook, which writes a copy. So does one with any argument.
  on("command.run", { command: /^(distill|trim-images)$/ }, async ($, e, next) => {
    const listed = new Map((await $.command.list()).map(({ name, description }) => [name, description]))
    if (e.args.trim() || !listed.has("compact") || faults >= FAULT_LIMIT) return next(e)
    const answer = await ask($, "inplace", { command: e.command, description: listed.get(e.command) })
    if (!answer?.may_edit) return next(e)
    $.session.waitUntil(compactSoon($, e.command))
    return { text: "Shrinking this session in place.", isTextDisplayOnly: true }
  })

  on("ui.render", { component: /^(UserMessage|AssistantMessage|ToolGroup|TurnDuration)$/ }, drawOnce)

  on("session.compact", async ($, e, next) => {
    if (!commandOf(e)) return next(e)
    return rewrite($, e, await figures($, e)).catch(error => skipAfterFault($, error))
  }).catch(($, e, next) => (commandOf(e) ? { skip: "ctxtoll met a fault." } : next(e)))
}
