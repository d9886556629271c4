/** Runs in SillyTavern's page after every load, and leaves there the steps that `Tab` takes as `testing`. */

(async () => {
  const [core, groupChats, { Popup }, { delay }] = await Promise.all(
    ["/script.js", "/scripts/group-chats.js", "/scripts/popup.js", "/scripts/utils.js"].map((file) => import(file)),
  );
  const st = () => SillyTavern.getContext();

  // A toast covers buttons, moves into whichever dialog is open, and fades before a slow test has looked.
  // So toasts are drawn out of sight, and a copy of each is kept.
  const [stage, log] = ["toast-stage", "toast-log"].map((id) => $("<div hidden>").attr({ id }).appendTo("body")[0]);
  Object.assign(toastr.options, {
    target: stage,
    containerId: "unseen-toasts",
    showDuration: 0,
    timeOut: 1,
    onShown() {
      log.append(this.cloneNode(true));
    },
  });

  // SillyTavern traces each use of a field that it has retired. A use by the extension fails the test.
  console.trace = (warning) => {
    const error = new Error(warning);
    if (/^Attempting to/.test(warning) && error.stack.split("\n")[3]?.includes("/lorewright/")) reportError(error);
  };

  /** SillyTavern silently ignores a switch while it saves, and clicks its message box 200 ms after one. */
  async function switchChat(open) {
    while (core.isChatSaving) await delay(20);
    await open();
    await delay(201);
    return st().chatId;
  }

  globalThis.testing = {
    openChat: (name, avatar) =>
      switchChat(() => {
        const { characters, characterId, groupId } = st();
        const id = characters.findIndex((one) => one.avatar === avatar);
        if (!groupId && String(characterId) === String(id)) return core.openCharacterChat(name);
        characters[id].chat = name; // or it would first open an earlier test's chat
        return core.selectCharacterById(id);
      }),

    openGroup: (name) => switchChat(() => groupChats.openGroupById(st().groups.find((one) => one.name === name).id)),

    async tidy() {
      for (const popup of [...Popup.util.popups]) await popup.completeCancelled();
      for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
      $("#lw-drawer:not([hidden]) > header [aria-label=Close]").trigger("click");
      $(".drawer-content.openDrawer").siblings(".drawer-toggle").trigger("click");
      $("#world_editor_select").val("").trigger("change");
      getSelection().removeAllRanges();
      if (st().chatId) await core.closeCurrentChat();
      log.replaceChildren();
    },
  };
})();
