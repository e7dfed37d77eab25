// The relay's line to the engine: one JSON value a line. With the engine gone, every question throws.
import net from "node:net"
import readline from "node:readline"

const waiting = new Map()
let asked = 0
let gone = null
let silence

export const socket = net.connect(process.env.BUZHEN_GATE)
const hangUp = () => {
  gone = new Error("The buzhen-tui engine is gone, so nothing may run.")
  for (const { reject } of waiting.values()) reject(gone)
}
socket.on("error", hangUp).on("close", hangUp)
readline.createInterface({ input: socket }).on("error", hangUp).on("line", (line) => {
  const [number, answer, refusal] = JSON.parse(line)
  const { resolve, reject } = waiting.get(number)
  waiting.delete(number)
  refusal === null ? resolve(answer) : reject(new Error(refusal))
})

export function ask(hook, body) {
  return new Promise((resolve, reject) => {
    if (gone) return reject(gone)
    waiting.set(++asked, { resolve, reject })
    socket.write(JSON.stringify([asked, hook, body]) + "\n")
  })
}

export function tell(hook, body) {
  if (!gone) socket.write(JSON.stringify([null, hook, body]) + "\n")
}

// Reports in, and returns the engine's own tools.
export async function hello(directory) {
  const welcome = await ask("hello", { directory })
  silence = welcome.silence
  return welcome.tools
}

// Ends a connection that has gone silent. opencode's own setting cannot be added to every provider.
export function watched(response) {
  if (!response.ok || !response.body) return response
  const reader = response.body.getReader()
  return new Response(new ReadableStream({
    async pull(stream) {
      const timer = setTimeout(() => reader.cancel(), silence)
      const { done, value } = await reader.read().finally(() => clearTimeout(timer))
      done ? stream.close() : stream.enqueue(value)
    },
    cancel: (reason) => reader.cancel(reason),
  }), response)
}

// Bytes of text in a part of a request. A picture or a PDF counts as a page of text, not as its base64.
export function weigh(part) {
  const media = /^(data:[\w/.+-]+;base64,)?[\w+/=]{4096}/
  const page = " ".repeat(4096)
  const text = JSON.stringify(part, (key, value) =>
    key === "metadata" ? undefined
    : ArrayBuffer.isView(value) || (key !== "text" && typeof value === "string" && media.test(value)) ? page
    : value)
  return Buffer.byteLength(text ?? "")
}
