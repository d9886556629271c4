"""What the activation check costs on a long recursion chain, and on a book of regex keys.

python -m benchmarks.growth.activation [--against GIT_REF] [--scale FACTOR]

Each entry of a chain holds 400 characters and names the next, and the check asks about the last. Every case runs at
half size and at full size in a service of its own, so a linear cost doubles. 0.1.0 needs several gigabytes.
"""

from benchmarks.growth.resources import megabytes, new_parser, processor_seconds, versions
from benchmarks.stacks import running
from tests.books.activation.world_info_cases import as_book, lore
from tests.support.chats import message
from tests.support.models.inventor import Inventor


def chain(size, key="link{}x"):
    inventor = Inventor()
    return [lore(key.format(n), content=f"{inventor.text(380)} On to link{n + 1}x.") for n in range(size)]


def regex_keys(size):
    """Half of the keys hold no literal text, so that each has to be run. Only the last key matches."""
    keys = [rf"/\bname{n}(?:s|es)?\b/i" if n % 2 else rf"/\d{{{n + 5}}}/" for n in range(size - 1)]
    return [lore(key) for key in (*keys, r"/link\d+x/")]


CASES = [
    ("a chain of {:,} entries", 3000, chain),
    ("{:,} regex keys", 300, regex_keys),
    ("a chain of {:,} regex keys", 3000, lambda size: chain(size, r"/\blink{}x\b/i")),
]
_TOO_SLOW_BEFORE = CASES[2:]
"""0.1.0 would start millions of processes."""


def measure(revision, entries):
    with running("embedded", revision) as service:
        api = service.owner()
        api.http.timeout = 1800
        api.send("PUT", "/books/world", as_book(entries))
        api.put_chat([message(0, mes="It begins with link0x.")], world_info="world")
        before = processor_seconds(service)
        answer = api.get("/chats/tale/activation", uid=len(entries) - 1)
        assert answer["activates"], answer
        return processor_seconds(service) - before, megabytes(service, peak=True)


def main():
    parser = new_parser(__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    given = parser.parse_args()
    for name, revision in versions(given).items():
        for label, full, book in (case for case in CASES if not (revision and case in _TOO_SLOW_BEFORE)):
            for size in (int(full * given.scale / 2), int(full * given.scale)):
                seconds, peak = measure(revision, book(size))
                print(
                    f"{name}, {label.format(size)}: {seconds:.2f} s of processor time, peak {peak:.0f} MB", flush=True
                )


if __name__ == "__main__":
    main()
