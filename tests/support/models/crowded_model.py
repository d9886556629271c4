"""A model server with only so many seats."""

from tests.support.models.model_server import fails, remembers


def allow_at_once(model, seats, *, seconds, headers=None):
    """Each call takes `seconds`. One that finds every seat taken is answered 429 at once."""
    seated = []

    def script(call):
        seated[:] = [other for other in seated if other.at + seconds > call.at]
        if len(seated) >= seats:
            return fails(429, "Too many requests at once.", headers)
        seated.append(call)
        return remembers(call, after=seconds)

    model.script = script
