"""Short plays, written as "Name: text", and who is told what afterwards."""

from tests.support.casts import CREW, cards, set_cast, set_member
from tests.support.chats import message
from tests.support.extraction import finds, path_of, prompt_for, read_all


def lines(*said, player="Ivo", group=True):
    found = []
    for n, line in enumerate(said):
        name, text = line.split(": ", 1)
        name, _, avatar = name.partition("@")
        more = {"original_avatar": f"{avatar or name}.png"} if group and name != player else {}
        found.append(message(n, name=name, is_user=name == player, mes=text, **more))
    return found


def play(api, model, findings, *said, chat="tale", crew=CREW, player="Ivo", read=True):
    """With `crew=None` the chat is solo, and with `crew=()` a group that only its messages show."""
    api.use(model)
    model.script = finds(findings)
    api.put_chat(lines(*said, player=player, group=crew is not None), chat, force=True)
    if crew:
        set_cast(api, chat, group="Crew", cards=cards(*crew))
    return read_all(api, chat) if read else None


def who(api, words, crew=CREW, **request):
    return [name for name in crew if words in prompt_for(api, name, **request)]


def only(text, *names, **more):
    return {"text": text, "only_known_to": list(names)} | more


def patch(api, fact, chat="tale", **changes):
    return api.send("PATCH", path_of(fact, chat), changes)


def narrating(api, model, findings, *said, roles=CREW):
    api.use(model)
    model.script = finds(findings)
    api.put_chat(lines(*said, group=False), world_info="Crew")
    set_cast(api, narrator=True)
    for name in roles:
        set_member(api, name.split()[0].lower(), name=name, book=name)
    read_all(api)


def as_role(api, role):
    set_cast(api, active=[role])
    return prompt_for(api)


KILLED = "Ivo pushed Joss off the granary roof."


RUDDER = "Odo sold the rudder to smugglers."


OPEN = ("Maren: The bell.", "Odo: Yes.", "Pell: Aye.", "Ivo: Hm.")
