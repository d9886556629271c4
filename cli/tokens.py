"""`lorewright token`: who may use the service. It works on the database, so it needs no token itself."""

from datetime import datetime
from typing import Annotated

import typer

from cli.output import count, err, print_table, say
from lorewright.config import Config
from lorewright.errors import Invalid

app = typer.Typer(help="Create, list and revoke tokens. Each opens exactly one workspace.", no_args_is_help=True)

WorkspaceName = Annotated[str | None, typer.Option(metavar="NAME")]


@app.command()
def create(workspace: WorkspaceName = None, label: Annotated[str, typer.Option(help="What it is for.")] = "") -> None:
    """Print a new token. A new workspace name creates that workspace."""
    from cli.storage import open_database
    from lorewright.db import workspaces

    with open_database(Config.from_environment()) as database, database.writing() as session:
        token = workspaces.create_token(session, workspace or workspaces.DEFAULT_NAME, label)
    print(token)
    say("Copy it now: it cannot be shown again.", console=err)


@app.command("list")
def list_tokens(workspace: WorkspaceName = None) -> None:
    """List the tokens that `create` made."""
    from cli.storage import open_database
    from lorewright.db import workspaces

    config = Config.from_environment()
    with open_database(config) as database, database.reading() as session:
        rows = [
            (token.id, name, f"{token.prefix}...", f"{datetime.fromtimestamp(token.created_at):%Y-%m-%d}", token.label)
            for token, name in workspaces.tokens(session, workspace)
        ]
    print_table(("ID", "WORKSPACE", "TOKEN", "CREATED", "LABEL"), rows)
    where = "LOREWRIGHT_TOKEN" if config.token else config.data_file("token")
    say(f"The owner's token is in {where}. Change it there and restart.", console=err)


@app.command()
def revoke(
    token: Annotated[str | None, typer.Argument(help="A token or its id. Left out: all of --workspace.")] = None,
    workspace: WorkspaceName = None,
) -> None:
    """Revoke a token at once. The workspace and its data stay."""
    from cli.storage import open_database
    from lorewright.db import workspaces

    if token is None and workspace is None:
        raise Invalid("bad_options", "Name a token, or a --workspace whose tokens should all go.")
    with open_database(Config.from_environment()) as database, database.writing() as session:
        revoked = workspaces.revoke_tokens(session, workspace, token and token.removesuffix("..."))
    say(f"Revoked {count(revoked, 'token')}.")
