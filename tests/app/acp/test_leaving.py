"""An editor that goes away."""

import asyncio
import socket

from sayso.app.acp.methods import serve
from sayso.app.cli import subcommand_parser
from sayso.session.options import Options


def test_an_editor_that_leaves_with_something_unread_ends_the_server_without_an_error(project):
    async def play():
        editor, ours = socket.socketpair()
        ours.send(b"unread\n")
        editor.close()
        reader, writer = await asyncio.open_connection(sock=ours)
        await serve(reader, writer, Options.of(subcommand_parser("acp").parse_args([])))
        writer.close()
        return reader.exception() or reader.at_eof()

    assert asyncio.run(play())
