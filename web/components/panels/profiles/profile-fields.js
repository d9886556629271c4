/** A profile's form, and the conversion of its values into the service's request body. */

import { ENTRY_DEFAULTS, entryFields, titleFormatField } from "../entry-fields.js";
import { advanced, check, choice, number, text } from "../kit/fields.js";
import { optionsAt } from "../kit/options.js";
import { direct, inTab, modelPicker, PROVIDERS, proxyFields, throughTavern } from "./profile-connection.js";

/** @import {Host} from "../../host.js" */
/** @import {Field, FieldList, Fields, Option, Values} from "../kit/form.js" */

const TAVERN_ONLY = [
  "connection_profile",
  "preset",
  "account",
  "account_password",
  "basic_auth_user",
  "basic_auth_password",
];
const DIRECT_ONLY = ["base_url", "model", "api_key", "extra_headers", "extra_body"];
/** @type {Record<string, string[]>} The fields that a provider does not take. */
const FOREIGN = {
  sillytavern: ["api_key", "webllm"],
  tab: [...DIRECT_ONLY, ...TAVERN_ONLY.filter((key) => key !== "connection_profile")],
};
const NOT_SENT = /^(name|default|rejected_fields|extra_header_names|forget|has_.*)$/;
const GROUP_DEFAULTS = { enabled: true, group: "group", character: "character" };

export const NEW_PROFILE = {
  provider: "openai",
  max_attempts: 4,
  timeout_seconds: 600,
  rate_limit_wait_seconds: 3600,
  structured_output: true,
  check_prompt_size: true,
};

/** @type {(host: Host, saved: Values | null) => Promise<Fields>} */
export async function profileFields(host, saved) {
  const [styles, groupPrompts, profiles] = await Promise.all([
    optionsAt(host, "/prompts/memory", [null, "As in the settings"]),
    optionsAt(host, "/prompts/group"),
    optionsAt(host, "/profiles", [null, "None"]),
  ]);
  const others = profiles.filter(([name]) => name !== saved?.name);
  const providers = Object.entries(PROVIDERS).map(([key, { label }]) => /** @type {Option} */ ([key, label]));
  /** @type {Values} A field that has not changed is not drawn again, so it must look the values up when it needs them. */
  let latest = {};
  const model = modelPicker(host, () => offeredModels(host, latest, saved));
  return (values) => {
    latest = values;
    return [
      !saved && text("name", "Name"),
      choice("provider", "Connection", providers),
      ...connectionFields(values, saved, model),
      ...advanced(
        ...replyFields(values),
        ...paceFields(others),
        ...priceFields(),
        ...(values.provider === "tab" ? [] : proxyFields(values, saved)),
        ...memoryFields(values, styles, groupPrompts),
      ),
    ];
  };
}

/** @type {(values: Values, saved: Values | null, model: Field) => FieldList} */
function connectionFields(values, saved, model) {
  if (values.provider === "tab") return inTab(values);
  return values.provider === "sillytavern" ? throughTavern(values, saved) : direct(values, saved, model);
}

/** @type {(host: Host, values: Values, saved: Values | null) => Promise<any[]>} */
async function offeredModels({ client }, values, saved) {
  const { provider, base_url, api_key, extra_headers } = profileBody(values);
  if (!/^https?:\/\/./i.test(base_url?.trim() ?? ""))
    throw new Error("Enter the address first, with http:// or https://.");
  const options = { query: saved ? { keys_of: saved.name } : {}, timeout: 30_000 };
  const { models, problem } = await client.post("/models", { provider, base_url, api_key, extra_headers }, options);
  if (problem) throw problem;
  return models;
}

/** @type {(values: Values) => FieldList} */
const replyFields = (values) => [
  number("context_tokens", "Context size in tokens", {
    help:
      values.provider === "ollama"
        ? "Ollama loads the model with this much. Left empty, it gets as much as each scene needs."
        : "Needed only if the test says that the server does not tell it.",
    blank: null,
    props: { placeholder: "Automatic" },
  }),
  number("max_tokens", "Longest reply in tokens", {
    help: "A model's thinking counts too. Left empty, a model that thinks gets extra room.",
    blank: null,
    props: { placeholder: "Automatic" },
  }),
  number("temperature", "Temperature", {
    blank: null,
    props: { placeholder: "The model's own" },
  }),
  check("structured_output", "Ask the server for structured replies"),
  check("check_prompt_size", "Check that the server read the whole scene", {
    help: "Turn it off only for a proxy that makes its token counts up.",
  }),
];

/** @type {(others: Option[]) => FieldList} */
function paceFields(others) {
  const unlimited = { blank: null, props: { placeholder: "No limit" } };
  return [
    number("max_concurrency", "Calls at once", {
      help: "Use 1 for a model on your own computer. Left empty, it is 4, and grows as far as a hosted provider allows.",
      blank: null,
      props: { placeholder: "Automatic" },
    }),
    check("waits_for_replies", "Wait while a chat reply is being written", {
      help: "For a model that also plays your characters, so that memories do not hold them up.",
    }),
    number("requests_per_minute", "Calls a minute", { ...unlimited, help: "As your provider's plan allows." }),
    number("tokens_per_minute", "Tokens a minute", unlimited),
    number("max_attempts", "Tries before a job fails"),
    number("timeout_seconds", "Seconds to wait for a reply", {
      help: "Time in which the model writes does not count.",
    }),
    number("rate_limit_wait_seconds", "Seconds to sit out rate limits"),
    choice("fallback", "Profile to fall back on", others, { help: "If this one fails, your story is sent there." }),
  ];
}

/** @returns {FieldList} */
function priceFields() {
  const price = { blank: null };
  return [
    number("prices.input", "Price of a million input tokens", {
      ...price,
      help: "From your provider's price list. With prices, you see money as well as tokens.",
    }),
    number("prices.cached_input", "Price of a million cached input tokens", price),
    number("prices.output", "Price of a million output tokens", price),
  ];
}

/** @type {(values: Values, styles: Option[], groupPrompts: Option[]) => FieldList} */
function memoryFields(values, styles, groupPrompts) {
  const inherited = { blank: null, props: { placeholder: "As in the settings" } };
  const separate = values.group_prompts?.enabled;
  return [
    choice("style", "Memory style", styles),
    text("language", "Language", inherited),
    titleFormatField("title_format", inherited),
    own("group_prompts", "Give this profile its own group prompts", GROUP_DEFAULTS),
    values.group_prompts && check("group_prompts.enabled", "Use separate group and character prompts"),
    separate && choice("group_prompts.group", "Group prompt", groupPrompts),
    separate && choice("group_prompts.character", "Character prompt", groupPrompts),
    own("entry", "Give this profile its own entry settings", ENTRY_DEFAULTS),
    ...(values.entry ? entryFields("entry", values) : []),
  ];
}

/** @type {(key: string, label: string, defaults: Values) => Field} */
function own(key, label, defaults) {
  const box = check(key, label);
  return { ...box, control: (field, value, set) => box.control(field, value, (on) => set(on ? defaults : null)) };
}

/** @type {(values: Values) => Values} From a form's values, or from a profile as the service shows it. */
export function profileBody(values) {
  const foreign = FOREIGN[values.provider] ?? [...TAVERN_ONLY, "webllm"];
  const forgotten = Object.keys(values.forget ?? {}).filter((key) => values.forget[key]);
  const prices = Object.entries(values.prices ?? {}).filter(([, price]) => price !== null);
  const fields = Object.entries({
    ...values,
    ...Object.fromEntries(forgotten.map((key) => [key, key === "extra_headers" ? {} : ""])),
    base_url: values.base_url || PROVIDERS[values.provider].address,
    extra_body: values.extra_body ?? {},
    prices: prices.length ? Object.fromEntries(prices) : null,
  });
  return Object.fromEntries(fields.filter(([key]) => !NOT_SENT.test(key) && !foreign.includes(key)));
}
