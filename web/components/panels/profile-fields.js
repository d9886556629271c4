/** A profile's form, and the way from its values back to what the service takes. */

import { ENTRY_DEFAULTS, entryFields, titleFormatField } from "./entry-fields.js";
import { advanced, check, choice, number, secret, text } from "./kit/fields.js";
import { optionsAt } from "./kit/options.js";

/** @import {Host} from "../host.js" */
/** @import {Field, FieldList, Fields, Values} from "./kit/form.js" */

const TAVERN_ONLY = ["connection_profile", "preset", "account", "basic_auth_user"];
const SECRETS = { openai: ["api_key"], sillytavern: ["account_password", "basic_auth_password"] };
const NOT_SENT = /^(name|default|rejected_fields|extra_header_names|forget|has_.*)$/;

export const NEW_PROFILE = {
  provider: "openai",
  max_concurrency: 4,
  max_attempts: 4,
  timeout_seconds: 600,
  rate_limit_wait_seconds: 3600,
  structured_output: true,
};

/** @type {(host: Host, saved: Values | null) => Promise<Fields>} */
export async function profileFields(host, saved) {
  const styles = await optionsAt(host, "/prompts/memory", [null, "As in the settings"]);
  const inherited = { blank: null, props: { placeholder: "As in the settings" } };
  return (values) => [
    !saved && text("name", "Name", { props: { maxlength: 100 } }),
    choice("provider", "Connection", [
      ["openai", "OpenAI, or a server that works like it"],
      ["sillytavern", "Through SillyTavern, with its keys"],
    ]),
    ...(values.provider === "sillytavern" ? throughTavern : direct)(values, saved),
    ...advanced(
      number("context_tokens", "Context size in tokens", {
        help: "With this, a scene that would not fit is caught before it costs anything.",
        blank: null,
        props: { min: 1 },
      }),
      number("max_tokens", "Longest reply in tokens", { blank: null, props: { min: 1, placeholder: "Automatic" } }),
      number("temperature", "Temperature", { blank: null, props: { min: 0, max: 2, step: "any" } }),
      number("max_concurrency", "Calls at once", {
        help: "Use 1 for a model on your own computer.",
        props: { min: 1, max: 256 },
      }),
      number("max_attempts", "Tries before a job fails", { props: { min: 1, max: 100 } }),
      number("timeout_seconds", "Seconds to wait for a reply", { props: { min: 0, step: "any" } }),
      number("rate_limit_wait_seconds", "Seconds to sit out rate limits", { props: { min: 0, step: "any" } }),
      check("structured_output", "Ask the server for structured replies"),
      choice("style", "Memory style", styles),
      text("language", "Language", inherited),
      titleFormatField("title_format", inherited),
      ownEntrySettings(),
      ...(values.entry ? entryFields("entry", values) : []),
    ),
  ];
}

/** @type {(values: Values, saved: Values | null) => FieldList} */
const direct = (values, saved) => [
  text("base_url", "Address", {
    help: "For most servers it ends in /v1.",
    props: { inputmode: "url" },
    suggestions: [
      "https://api.openai.com/v1",
      "https://openrouter.ai/api/v1",
      "http://127.0.0.1:5001/v1",
      "http://127.0.0.1:11434/v1",
    ],
  }),
  text("model", "Model"),
  ...secretFields("api_key", "API key", values, saved),
];

/** @type {(values: Values, saved: Values | null) => FieldList} */
const throughTavern = (values, saved) => [
  text("base_url", "SillyTavern's address", {
    help: "As the computer that runs Lorewright reaches it.",
    props: { inputmode: "url", placeholder: "http://127.0.0.1:8000" },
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

/** @type {(key: string, label: string, values: Values, saved: Values | null) => FieldList} */
function secretFields(key, label, values, saved) {
  const help = saved?.[`has_${key}`]
    ? "One is saved. Leave this empty to keep it, but type it again if you change the address."
    : "It is never shown again. Leave it empty if none is needed.";
  return [
    !values.forget?.[key] && secret(key, label, { blank: null, help }),
    saved?.[`has_${key}`] && check(["forget", key], `${label}: remove the saved one`),
  ];
}

/** @returns {Field} */
function ownEntrySettings() {
  const box = check("entry", "Give this profile its own entry settings");
  return { ...box, control: (field, value, set) => box.control(field, value, (on) => set(on ? ENTRY_DEFAULTS : null)) };
}

/** @param {Values} values A form's, or a profile as the service shows it. */
export function profileBody(values) {
  const foreign = values.provider === "sillytavern" ? SECRETS.openai : [...TAVERN_ONLY, ...SECRETS.sillytavern];
  const forgotten = Object.entries(values.forget ?? {}).flatMap(([key, forget]) => (forget ? [[key, ""]] : []));
  const fields = [...Object.entries(values), ...forgotten];
  return Object.fromEntries(fields.filter(([key]) => !NOT_SENT.test(key) && !foreign.includes(key)));
}
