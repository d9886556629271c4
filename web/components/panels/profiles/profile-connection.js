/** The part of a profile's form that says where the model is. */

import { action, fill, h, field as labelled, problem, select } from "../../dom.js";
import { note, row, stack } from "../kit/blocks.js";
import { advanced, check, longText, secret, text } from "../kit/fields.js";

/** @import {Host} from "../../host.js" */
/** @import {Field, FieldList, Values} from "../kit/form.js" */

/** @type {Record<string, {label: string, address?: string, keys?: string}>} `address` stands in for an empty box. */
export const PROVIDERS = {
  openai: { label: "OpenAI, or a server that works like it" },
  openrouter: { label: "OpenRouter", address: "https://openrouter.ai/api/v1", keys: "OpenRouter's site, under Keys" },
  anthropic: { label: "Anthropic (Claude)", address: "https://api.anthropic.com", keys: "the Claude Console" },
  gemini: { label: "Google (Gemini)", address: "https://generativelanguage.googleapis.com", keys: "Google AI Studio" },
  ollama: { label: "Ollama", address: "http://127.0.0.1:11434" },
  koboldcpp: { label: "KoboldCpp", address: "http://127.0.0.1:5001" },
  sillytavern: { label: "Through SillyTavern, with its keys", address: "http://127.0.0.1:8000" },
  tab: { label: "In an open SillyTavern tab, with any connection" },
};

const COMPATIBLE_ADDRESSES = [
  "https://api.openai.com/v1",
  "https://api.deepseek.com/v1",
  "http://127.0.0.1:8080/v1",
  "http://127.0.0.1:1234/v1",
];

/**
 * @param {Values} values
 * @param {Values | null} saved
 * @param {Field} model
 * @returns {FieldList}
 */
export function direct(values, saved, model) {
  const { address, keys } = PROVIDERS[values.provider];
  return [
    address
      ? text("base_url", "Address", {
          help: "Leave it empty unless you use a proxy, another computer or another port.",
          blank: null,
          props: { inputmode: "url", placeholder: address },
        })
      : text("base_url", "Address", {
          help: "For llama.cpp, LM Studio, vLLM, DeepSeek and most others, it ends in /v1.",
          props: { inputmode: "url" },
          suggestions: COMPATIBLE_ADDRESSES,
        }),
    ...secretFields("api_key", "API key", values, saved, keys && `You get one from ${keys}.`),
    model,
  ];
}

/** @type {(values: Values, saved: Values | null) => FieldList} */
export const throughTavern = (values, saved) => [
  text("base_url", "SillyTavern's address", {
    help: "As the computer that runs Lorewright reaches it.",
    blank: null,
    props: { inputmode: "url", placeholder: PROVIDERS.sillytavern.address },
  }),
  text("connection_profile", "Connection profile", { blank: null, props: { placeholder: "Its current settings" } }),
  text("model", "Model", { blank: "", props: { placeholder: "The connection's own" } }),
  ...advanced(
    text("preset", "Chat Completion preset", { blank: null }),
    text("account", "SillyTavern account", { blank: null, help: "Only if you log in to SillyTavern." }),
    ...(values.account ? secretFields("account_password", "Account password", values, saved) : []),
    text("basic_auth_user", "Basic authentication user", { blank: null }),
    ...(values.basic_auth_user
      ? secretFields("basic_auth_password", "Basic authentication password", values, saved)
      : []),
  ),
];

/** @type {(values: Values) => FieldList} */
export const inTab = (values) => [
  check("webllm", "Use the WebLLM extension", { help: "Its model runs in the browser itself." }),
  !values.webllm &&
    text("connection_profile", "Connection profile", {
      help: "Text Completion, KoboldAI, AI Horde or NovelAI. Jobs wait while no SillyTavern tab is open.",
      blank: null,
      props: { placeholder: "The tab's current settings" },
    }),
];

/** @type {(key: string, label: string, values: Values, saved: Values | null, source?: string) => FieldList} */
function secretFields(key, label, values, saved, source = "Leave it empty if none is needed.") {
  const help = saved?.[`has_${key}`]
    ? "One is saved. Leave this empty to keep it, but type it again if you change the address."
    : `${source} It is never shown again.`;
  return [
    !values.forget?.[key] && secret(key, label, { blank: null, help }),
    saved?.[`has_${key}`] && check(["forget", key], `${label}: remove the saved one`),
  ];
}

/**
 * A box for the model's name, which can also be picked from what the server offers.
 * @param {Host} host
 * @param {() => Promise<{id: string, context_tokens: number | null}[]>} offered
 * @returns {Field}
 */
export function modelPicker(host, offered) {
  const box = text("model", "Model");
  /** @type {Field["control"]} */
  function control(field, value, set) {
    const typed = box.control(field, value, set);
    const result = h("div", { class: "lw-feedback", role: "status" });
    /** @param {string} id */
    function choose(id) {
      /** @type {HTMLInputElement} */ (typed.querySelector("input")).value = id;
      set(id);
    }
    async function list() {
      fill(result, note("Asking the server…"));
      const options = (await offered()).map(({ id, context_tokens: size }) => [
        id,
        size ? `${id} (${size.toLocaleString()} tokens)` : id,
      ]);
      if (!options.length) return fill(result, note("The server lists none. Type the model's name."));
      if (options.length === 1) choose(options[0][0]);
      const menu = select(options.length > 1 ? [["", "Choose…"], ...options] : options, {
        onchange: () => menu.value && choose(menu.value),
      });
      return fill(result, labelled("The server offers", menu));
    }
    const find = () => list().catch((error) => fill(result, problem(error)));
    return stack(typed, row(action(host, "List the server's models", find)), result);
  }
  return { ...box, control };
}

/** @type {(values: Values, saved: Values | null) => FieldList} */
export function proxyFields(values, saved) {
  const names = saved?.extra_header_names ?? [];
  const kept = names.length
    ? `Saved: ${names.join(", ")}. What you type replaces them all.`
    : "They may hold keys, so they are never shown again.";
  return [
    !values.forget?.extra_headers &&
      parsed("extra_headers", "Extra headers", `For a reverse proxy, one a line. ${kept}`, {
        example: "X-Proxy-Key: value",
        read: readHeaders,
        write: (headers) =>
          Object.entries(headers)
            .map((pair) => pair.join(": "))
            .join("\n"),
      }),
    names.length > 0 && check(["forget", "extra_headers"], "Extra headers: remove the saved ones"),
    parsed("extra_body", "Extra request fields", "JSON that is added to every request. A key shows as [key].", {
      example: '{"reasoning_effort": "low"}',
      read: JSON.parse,
      write: (fields) => (Object.keys(fields).length ? JSON.stringify(fields, null, 2) : ""),
    }),
  ];
}

/** @param {string} typed */
function readHeaders(typed) {
  const pairs = typed.match(/\S.*/g)?.map((line) => {
    const [, name, value] = line.match(/^([^:\s]+)\s*:(.*)/) ?? [];
    if (!name) throw new SyntaxError("A line has no name.");
    return [name, value.trim()];
  });
  return pairs && Object.fromEntries(pairs);
}

/**
 * An object that is typed as text. The form cannot be sent while `read` throws.
 * @param {string} key
 * @param {string} label
 * @param {string} help
 * @param {{example: string, read: (typed: string) => unknown, write: (value: Values) => string}} format
 * @returns {Field}
 */
function parsed(key, label, help, { example, read, write }) {
  const box = longText(key, label, { help, blank: "", props: { rows: 3, placeholder: example, spellcheck: false } });
  /** @type {Field["control"]} */
  function control(field, value, set) {
    const element = box.control(field, write(value ?? {}), (typed) => {
      const area = /** @type {HTMLTextAreaElement} */ (element.querySelector("textarea"));
      try {
        set(typed ? read(typed) : null);
        area.setCustomValidity("");
      } catch {
        area.setCustomValidity(`Write it like this: ${example}`);
      }
    });
    return element;
  }
  return { ...box, control };
}
