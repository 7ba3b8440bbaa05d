// A workflow's agents pass no hook that can refuse them. This puts each to the guard, and its question to the user.
const ALLOW = "Allow more agents"
const PATIENCE_MS = 20000 // The guard may wait for a burst's first replies.
const answers = new Map() // One question for each workflow, however many of its agents are waiting.

async function allowed($, question) {
  try {
    return (await $.ui.ask(question, ["No more agents", ALLOW])) === ALLOW
  } catch {
    return false // Dismissed, or nobody is there.
  }
}

async function consent($, session_id, question) {
  if (await allowed($, question)) await ctxtoll($, "guard", { session_id, consent: true })
}

export function register(on) {
  on("agent.spawn", async ($, e, next) => {
    if (!e.workflow) return next(e)
    const session_id = await $.session.id()
    const { runId } = e.workflow
    if (!answers.has(runId)) {
      const { question } = await ctxtoll($, "guard", { session_id, workflow_agent: "may ask" }, PATIENCE_MS)
      if (!question) return next(e)
      if (!answers.has(runId)) answers.set(runId, consent($, session_id, question))
    }
    await answers.get(runId)
    const { deny } = await ctxtoll($, "guard", { session_id, workflow_agent: "answered" }, PATIENCE_MS)
    return deny ? { deny } : next(e)
  })
}
