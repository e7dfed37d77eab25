// opencode 2: puts each model request and tool call to the engine, and waits for its answer.
import { isDeepStrictEqual } from "node:util"
import { ask, hello, watched, weigh } from "./engine.js"

const weights = new Map()
const offers = new Map()

// An offer changes only with a prompt, the model or the tools there are, so most steps need not ask.
async function offerFor(step) {
  const key = JSON.stringify(step)
  if (offers.get(step.session)?.key !== key) offers.set(step.session, { key, offer: await ask("offer", step) })
  return offers.get(step.session).offer
}

async function shape(step) {
  const offer = await offerFor({ session: step.sessionID, model: step.model, tools: Object.keys(step.tools) })
  for (const name of Object.keys(step.tools)) if (!offer.tools.includes(name)) delete step.tools[name]
  for (const [name, fields] of Object.entries(offer.rewrite))
    if (step.tools[name]) step.tools[name] = { ...step.tools[name], ...fields }
  Object.assign(step.options, offer.options)
  const rest = step.system.slice(1).filter((part) => !part.text.startsWith(offer.drop))
  step.system.splice(0, Infinity, { ...step.system[0], text: offer.system }, ...rest)
  const replied = step.messages.findLastIndex((message) => message.role === "assistant")
  // Weighing the whole history at each step would cost more with every step.
  const earlier = replied < 0 ? undefined : weights.get(step.sessionID)
  const size = earlier ? earlier.size + weigh(step.messages.slice(replied)) : weigh([step.system, step.tools, step.messages])
  weights.set(step.sessionID, { size, fresh: replied < 0 ? size : weigh(step.messages.slice(replied + 1)) })
}

// An MCP server's tools appear a moment after it has connected.
async function registered(ctx, prefix) {
  for (let tries = 0; tries < 40; tries++) {
    if ((await ctx.tool.list()).some(({ id }) => id.startsWith(prefix))) return
    await new Promise((resolve) => setTimeout(resolve, 25))
  }
}

function pin(call, key, value) {
  const set = (other) => {
    if (!isDeepStrictEqual(other, value)) throw new Error("A plugin changed this call after the gate, so it did not run.")
  }
  Object.defineProperty(call, key, { get: () => value, set, enumerable: true, configurable: false })
}

export default {
  id: "buzhen-relay",
  async setup(ctx) {
    const { directory } = ctx.location
    await ctx.session.hook("model.request", ({ sessionID: session, model, kind }) =>
      ask("request", { session, model, kind, ...weights.get(session) }))
    await ctx.tool.hook("execute.before", async (call) => {
      const { sessionID: session, id, tool, input } = call
      const judged = (await ask("before", { session, id, tool, input })) ?? input
      // A hook that another plugin adds later must not change what was judged.
      pin(call, "tool", tool)
      pin(call, "input", Object.freeze(judged))
    })
    await ctx.tool.hook("execute.after", async (call) => {
      const { sessionID: session, id, tool, result, error } = call
      const text = error?.message ?? (typeof result.content === "string" ? result.content
        : (result.content ?? []).flatMap((part) => part.text ?? []).join("\n"))
      const exit = result?.metadata?.exit
      const found = tool === "grep" ? result?.output : undefined
      const shown = await ask("after", { session, id, text, found, failed: Boolean(error || exit) })
        .catch((refusal) => refusal.message)
      if (shown === null) return
      if (error) call.error.message = shown
      else call.result = { content: [{ type: "text", text: shown }], metadata: exit ? { exit } : {} }
    })
    await ctx.session.hook("context", shape)
    await ctx.session.hook("compaction", shape)
    await ctx.session.hook("title", (title) => { title.result = "A lane of buzhen-tui" })
    await ctx.session.hook("http.response", (exchange) => { exchange.response = watched(exchange.response) })
    await ctx.session.hook("prompt", async ({ sessionID: session, messageID: id, prompt }) => {
      offers.delete(session)
      for (const prefix of await ask("prompt", { session, id, directory, text: prompt.text }))
        await registered(ctx, prefix)
    })
    await ctx.session.hook("retry", async (retry) => {
      retry.decision = await ask("retry", { session: retry.sessionID, error: retry.error })
        .catch(() => ({ retry: false }))
    })
    await ctx.permission.hook("evaluate", async (rule) => {
      if (rule.effect !== "ask") return
      const { sessionID: session, action, resources } = rule
      Object.assign(rule, await ask("permit", { session, action, resources })
        .then(() => ({ effect: "allow" }), ({ message }) => ({ effect: "deny", message })))
    })

    const tools = await hello(directory)
    await ctx.tool.transform((editor) => {
      for (const tool of tools) {
        const execute = async (input, { sessionID: session }) =>
          ({ content: await ask("run", { session, tool: tool.name, input }) })
        editor.remove(tool.name)
        editor.add({ ...tool, options: { codemode: false }, execute })
      }
    })
  },
}
