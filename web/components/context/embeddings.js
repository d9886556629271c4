/** Where embeddings come from, and whether they work. Without them, search and recall go by keywords. */

import { catalog } from "../catalog.js";
import { path } from "../client.js";
import { action, problem } from "../dom.js";
import { joinWithDots, sentenceCase } from "../format.js";
import { live } from "../live.js";
import { formDialog, note, pill, row } from "../panels/kit/blocks.js";
import { check, choice, secret, text } from "../panels/kit/fields.js";

/**
 * @import {Host} from "../host.js"
 * @import {FieldList, Values} from "../panels/kit/form.js"
 */

/** @type {Record<string, string>} */
const PROVIDERS = {
  local: "A small model inside Lorewright",
  ollama: "Ollama",
  openai: "An OpenAI-compatible server",
  off: "None: keywords only",
};

const USUAL = { blank: /** @type {const} */ (""), props: { placeholder: "The usual one" } };

/**
 * Each source has values of its own, so that one's address or model is never sent to another.
 * @type {(values: Values) => FieldList}
 */
function fields({ provider, openai }) {
  const bounds = catalog().bounds.embeddings ?? {};
  return [
    choice("provider", "Source", Object.entries(PROVIDERS), { bounds: bounds.provider }),
    ["ollama", "openai"].includes(provider) &&
      text(`${provider}.base_url`, "Address", { ...USUAL, bounds: bounds.base_url }),
    provider !== "off" && text(`${provider}.model`, "Model", { ...USUAL, bounds: bounds.model }),
    provider === "openai" &&
      secret("openai.api_key", "API key", {
        blank: null,
        help: openai?.has_api_key ? "Empty keeps the saved one." : "",
      }),
    provider === "ollama" && check("ollama.keep_loaded", "Keep the model in memory"),
  ];
}

/** @param {Values} index */
export function indexStatus({ state, model, problem: why, embedded, total }) {
  const progress = embedded < total && `${embedded.toLocaleString()} of ${total.toLocaleString()} indexed`;
  const told = state === "on" ? joinWithDots("By keywords and by meaning", model, progress) : "By keywords only";
  return [note(told), why && problem(why, "warning")];
}

/** @param {Host} host */
export function embeddingsSettings(host) {
  const { client } = host;
  return live(host, async () => {
    const chat = host.chat();
    const [chosen, index] = await Promise.all([
      client.get("/embeddings"),
      chat && client.get(path`/chats/${chat}/index`),
    ]);

    /** @param {Values} values */
    async function submit({ provider, ...bySource }) {
      const { model, base_url, keep_loaded, api_key } = bySource[provider] ?? {};
      await client.put("/embeddings", { provider, model, base_url, keep_loaded, api_key });
      host.changed();
    }
    async function test() {
      const { state, problem } = await client.post("/embeddings/test");
      host.changed();
      if (problem) throw problem;
      host.notify(state === "on" ? "Embeddings work." : "Embeddings are off.", "success");
    }
    const values = { provider: chosen.provider, [chosen.provider]: chosen };
    const change = () => formDialog(host, { title: "Embeddings", fields, values, submit });
    const reset = () => client.delete("/embeddings").then(() => host.changed());
    return [
      row(PROVIDERS[chosen.provider], pill(sentenceCase(chosen.state), chosen.state === "on" ? "success" : "warning")),
      indexStatus(index || chosen),
      row(
        action(host, "Change", change, { "data-key": "change" }),
        action(host, "Test", test, { "data-key": "test" }),
        action(host, "Use the default", reset, { class: "lw-quiet", "data-key": "default" }),
      ),
    ];
  });
}
