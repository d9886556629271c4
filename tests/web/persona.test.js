import assert from "node:assert/strict";
import { test } from "node:test";
import { personaOf, shortened } from "../../web/sillytavern/cast/persona.js";

const IVO = { avatar: "ivo & co.png", name: "Ivo", description: "A clerk." };
const NELL = { avatar: "nell.png", name: "Nell" };
const PERSONAS = {
  selected: NELL,
  names: { [IVO.avatar]: "Ivo", "nell.png": "Nell", "other-nell.png": "Nell" },
  details: { [IVO.avatar]: { description: "A clerk." } },
};
const reply = { name: "Maren" };
/** @type {(name: string, force_avatar?: string) => object} */
const post = (name, force_avatar) => ({ name, is_user: true, force_avatar });
const thumbnail = `/thumbnail?type=persona&file=${encodeURIComponent(IVO.avatar)}`;
const deleted = { avatar: "gone.png", name: "Odo", description: "A keeper." };

/** @type {[string, object[], typeof NELL | null, object | null][]} */
const CASES = [
  ["a chat at its greeting has the selected persona", [reply], IVO, NELL],
  ["a played chat has its messages' persona", [reply, post("Ivo", thumbnail), reply], null, IVO],
  ["an older chat names the picture's file", [post("Ivo", `User Avatars/${IVO.avatar}`)], NELL, IVO],
  ["a message without a picture goes by its name", [post("Ivo")], null, IVO],
  ["a name that two personas share tells nothing", [post("Nell")], null, null],
  ["a chat of replies alone keeps its persona", [reply, reply], IVO, IVO],
  ["a deleted persona keeps its description", [post("Odo", "User Avatars/gone.png")], deleted, deleted],
];
for (const [name, messages, known, expected] of CASES) {
  test(name, () => assert.deepEqual(personaOf(messages, 1, PERSONAS, known), expected));
}

test("a description is cut between characters, and left out when empty", () => {
  assert.equal(shortened({ ...NELL, description: `\0a${"😀".repeat(3000)}` }).description, `a${"😀".repeat(1999)}`);
  assert.deepEqual(shortened({ ...NELL, description: "" }), NELL);
});
