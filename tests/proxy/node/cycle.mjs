// node cycle.mjs BASE_URL: lets each SDK run its own tool loop, and prints what became of it.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { z } from "zod";

const settings = { baseURL: process.argv[2], apiKey: "-" };
const client = new OpenAI({ ...settings, maxRetries: 0 });
const inputSchema = z.object({ account: z.string(), amount: z.number().int(), dry_run: z.boolean() });
const declared = { name: "transfer", parameters: z.toJSONSchema(inputSchema) };
const user = { role: "user", content: "Pay." };

function chat(stream, transfer) {
  const tools = [{ type: "function", function: { ...declared, function: transfer, parse: JSON.parse } }];
  return client.chat.completions.runTools({ model: "m", messages: [user], tools, stream }).finalContent();
}

async function responses(stream, transfer) {
  const request = { model: "m", input: [user], tools: [{ type: "function", ...declared }] };
  for (;;) {
    const { output } = await (stream ? client.responses.stream(request).finalResponse() : client.responses.create(request));
    const calls = output.filter((item) => item.type === "function_call");
    if (!calls.length) return output.flatMap((item) => item.content).map((part) => part.text).join("");
    request.input.push(...output);
    for (const { call_id, arguments: text } of calls) {
      request.input.push({ type: "function_call_output", call_id, output: transfer(JSON.parse(text)) });
    }
  }
}

const vercel = (model) => async (stream, execute) => {
  const reply = await (stream ? streamText : generateText)({
    model,
    messages: [user],
    tools: { transfer: tool({ inputSchema, execute }) },
    stopWhen: stepCountIs(3),
    maxOutputTokens: 1000,
    maxRetries: 0,
  });
  return reply.text;
};

const loops = {
  "openai chat": chat,
  "openai responses": responses,
  "ai chat": vercel(createOpenAI(settings).chat("m")),
  "ai responses": vercel(createOpenAI(settings).responses("m")),
  "ai compatible": vercel(createOpenAICompatible({ ...settings, name: "local" })("m")),
  "ai anthropic": vercel(createAnthropic(settings)("m")),
};
const results = {};
for (const [name, loop] of Object.entries(loops)) {
  for (const stream of [false, true]) {
    const ran = [];
    const text = await loop(stream, (input) => (ran.push(input), "receipt R-77")).catch(
      (error) => `${error.stack} ${error.cause}`,
    );
    results[`${name}, ${stream ? "streamed" : "whole"}`] = [ran, text];
  }
}
console.log(JSON.stringify(results));
