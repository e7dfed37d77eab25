// opencode 1: puts each model request and tool call to the engine, and waits for its answer.
import { ask, hello, socket, tell, watched, weigh } from "./engine.js"

const AGENT = "buzhen-lane"
const EVENTS = /^(message\.(updated|part\.(updated|delta))|session\.(status|error)|permission\.asked)$/
const steps = new Map() // by session: its latest step's offer and weights
const definitions = new Map() // by tool: its weight
const errors = new Map() // by part: as the model may see it
const compacting = new Set()

// This server would outlive the engine.
socket.on("close", () => process.exit(0))

// No hook sees a provider's response.
const plainFetch = globalThis.fetch
globalThis.fetch = Object.assign(async (address, options) => {
  const session = new Headers(options?.headers).get("x-opencode-session-id")
  const response = await plainFetch(address, options)
  if (!session) return response
  if (!response.ok) tell("declined", { session, status: response.status, headers: Object.fromEntries(response.headers) })
  return watched(response)
}, plainFetch)

// A tool's definition is asked for without its session, which only the step's next hook names. So steps
// pass between the two one at a time, and `report` gets a schema that is read when the request is built.
let queue = Promise.resolve()
let passing = null
function reportSchema(fallback) {
  return new Promise((resolve) => {
    queue = queue.then(() => new Promise((next) => {
      const step = (passing = { next })
      setTimeout(next, 3000) // for a step that is aborted on the way
      resolve(() => steps.get(step.session)?.offer.report ?? fallback)
    }))
  })
}

function weighMessages(messages) {
  const said = (part) => [part.text, part.url, part.state?.input]
  const got = ({ state }) => (state?.time?.compacted ? [] : [state?.output, state?.error, state?.attachments])
  const sum = (some, ...ways) => weigh(some.flatMap(({ parts }) => ways.map((way) => parts.map(way))).flat(2).filter(Boolean))
  const replied = messages.findLastIndex(({ info }) => info.role === "assistant" && info.finish)
  const fresh = replied < 0 ? null : sum([messages[replied]], got) + sum(messages.slice(replied + 1), said, got)
  return { size: sum(messages, said, got), fresh }
}

async function takeMessages(_, { messages }) {
  const session = messages[0]?.info.sessionID
  if (!session) return
  if (!compacting.delete(session) && passing) {
    passing.session = session
    passing.next()
    passing = null
  }
  // No hook sees a failed call's error, or what an aborted command had printed.
  for (const { id, state } of messages.flatMap(({ parts }) => parts)) {
    if (state?.status !== "error") continue
    if (!errors.has(id)) errors.set(id, await ask("error", { session, text: state.error }))
    Object.assign(state, { error: errors.get(id), metadata: undefined })
  }
  const { variant } = messages.findLast(({ info }) => info.role === "user")?.info.model ?? {}
  steps.set(session, { ...weighMessages(messages), variant })
}

async function shapeSystem({ sessionID: session }, { system }) {
  const index = system.findIndex((text) => text.includes(AGENT))
  if (index < 0 || !steps.has(session)) return
  const offer = await ask("offer", { session, system: system[index], variant: steps.get(session).variant })
  system[index] = offer.system
  Object.assign(steps.get(session), { offer, system: weigh(system) })
}

async function request({ sessionID: session, agent, model, message }, params) {
  const { offer, system = 0, size = 0, fresh } = steps.get(session) ?? {}
  const kind = agent === AGENT && offer ? "primary" : agent
  let whole = size + system
  if (kind === "primary") {
    const offered = new RegExp(offer.tools)
    // opencode turns a malformed call into one of `invalid`, which it does not show to the model.
    message.tools = new Proxy({}, { get: (_, name) => name === "invalid" || offered.test(String(name)) })
    params.temperature = offer.temperature ?? params.temperature
    for (const [name, weight] of definitions) if (offered.test(name)) whole += weight
  }
  const id = `${model.providerID}/${model.id}`
  await ask("request", { session, model: id, kind, prompt: message.id, size: whole, fresh: fresh ?? whole })
}

async function after({ sessionID: session, callID: id, tool }, result) {
  // An MCP tool's result is still in its own form.
  const texts = (result.content ?? []).flatMap((part) => part.text ?? part.resource?.text ?? [])
  const text = result.output ?? texts.join("\n\n")
  const shown = await ask("after", { session, id, tool, text, failed: Boolean(result.metadata?.exit) })
    .catch((refusal) => refusal.message)
  if (shown === null) return
  result.metadata = { exit: result.metadata?.exit ?? 0 }
  if (result.content) result.content = [{ type: "text", text: shown }]
  else result.output = shown
}

export default async ({ directory }) => {
  const own = await hello(directory)
  const lean = await ask("definitions", {})
  const tool = Object.fromEntries(own.map(({ name, description }) => [name, {
    description,
    args: {},
    execute: (input, { sessionID: session }) => ask("run", { session, tool: name, input }),
  }]))
  return {
    tool,
    // opencode denies `question` unless told otherwise. The user's own rules come later, and so win.
    config: (config) => { config.permission = { question: "allow", ...config.permission } },
    // On the hooks' own socket, events cannot be lost or overtaken.
    event: ({ event: { type, properties } }) => EVENTS.test(type) && tell("event", { directory, type, data: properties }),
    "tool.definition": async ({ toolID }, definition) => {
      const { description, input } = lean[toolID] ?? own.find(({ name }) => name === toolID) ?? {}
      definition.description = description ?? definition.description
      definitions.set(toolID, weigh(definition.description) + (input ? weigh(input) : 500))
      if (input) definition.jsonSchema = toolID === "report" ? await reportSchema(input) : input
    },
    "chat.message": async ({ sessionID: session }, { message, parts }) => {
      message.agent = AGENT
      const texts = parts.filter((part) => part.type === "text" && !part.synthetic)
      await ask("prompt", { session, directory, message, texts, empty: !parts.length })
    },
    "experimental.session.compacting": ({ sessionID }) => { compacting.add(sessionID) },
    "experimental.chat.messages.transform": takeMessages,
    "experimental.chat.system.transform": shapeSystem,
    "chat.params": request,
    "tool.execute.before": ({ sessionID: session, callID: id, tool }, { args }) =>
      // Frozen, so that no later plugin changes what was judged.
      ask("before", { session, id, tool, input: Object.freeze(args) }),
    "tool.execute.after": after,
    "shell.env": ({ sessionID }, { env }) => { env.OPENCODE_SESSION_ID = sessionID ?? "" },
  }
}
