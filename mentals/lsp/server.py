"""Answer an editor's requests on stdin and stdout. Nothing of an agent is ever run."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path
from pygls.workspace import ServerTextPosition, ServerTextRange

from mentals.base.documents import read_document
from mentals.base.errors import UsageError
from mentals.lang.diagnostics import Diagnostic, Position
from mentals.lsp import renaming, symbols
from mentals.lsp.completion import completions
from mentals.lsp.documents import Document, analyse, diagnostics_of
from mentals.run.loader import AGENT_MEGABYTES

_PAUSE = 0.15  # seconds without a keystroke before a file is checked
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


class AgentServer(LanguageServer):
    """The language server of `.gen` files."""

    def __init__(self, version: str, taken_flags: Container[str]) -> None:
        super().__init__("mentals", version)
        self.taken_flags = taken_flags
        self.checking = asyncio.Lock()

    def uri_of(self, path: str) -> str:
        opened = self.workspace.text_documents.values()
        same = (
            each.uri for each in opened if os.path.realpath(each.path) == os.path.realpath(path)
        )
        return next(same, None) or from_fs_path(path) or path

    def text_of(self, path: str) -> str:
        """Return the text in the editor, or else that on the disk. Raises UsageError."""
        opened = self.workspace.text_documents.get(self.uri_of(path))
        return opened.source if opened else read_document(Path(path), AGENT_MEGABYTES).text

    def cursor(self, params: types.TextDocumentPositionParams) -> tuple[Document, int, int]:
        """Return the file, with the line from 1 and the offset in characters."""
        opened = self.workspace.get_text_document(params.text_document.uri)
        document = analyse(opened.path, opened.source)
        lines = [f"{line}\n" for line in document.lines]
        at = opened.position_codec.position_from_client_units(lines, params.position)
        return document, at.line + 1, at.character

    def range_of(self, at: Position, lines: list[str]) -> types.Range:
        start, end = (ServerTextPosition(at.line - 1, at.column - 1 + n) for n in (0, at.width))
        return self.workspace.position_codec.range_to_client_units(
            lines, ServerTextRange(start, end)
        )

    def agents_beside(self, document: Document) -> Iterator[Document]:
        """Yield the workspace's other agents that name this file."""
        tops = [to_fs_path(each.uri) for each in self.workspace.folders.values()]
        tops = tops or [self.workspace.root_path or os.path.dirname(document.path)]
        for folder, folders, names in (row for top in tops if top for row in os.walk(top)):
            folders[:] = (each for each in folders if each[0] != "." and each != "node_modules")
            for path in (os.path.join(folder, name) for name in names if name.endswith(".gen")):
                with suppress(UsageError):
                    text = self.text_of(path)
                    if path != document.path and f"{os.path.basename(document.path)}#" in text:
                        yield analyse(path, text)


async def _check(ls: AgentServer, uri: str) -> None:
    text = ls.workspace.get_text_document(uri).source

    def is_current() -> bool:
        opened = ls.workspace.text_documents.get(uri)
        return opened is not None and opened.source == text

    await asyncio.sleep(_PAUSE)
    async with ls.checking:
        if not is_current():
            return
        path = ls.workspace.get_text_document(uri).path
        document = await asyncio.to_thread(analyse, path, text, ls.taken_flags)
        # An editor may send all Markdown files, of which most are no prompts.
        is_other = document.scope.is_prompt and not path.endswith(".prompt")
        found = [] if is_other else await asyncio.to_thread(diagnostics_of, document)
    if is_current():
        _publish(ls, uri, [_diagnostic(ls, each, document) for each in found])


def _diagnostic(ls: AgentServer, found: Diagnostic, document: Document) -> types.Diagnostic:
    message = "\n".join(filter(None, [found.message, found.hint]))
    span = ls.range_of(found.position, document.lines)
    return types.Diagnostic(span, message, _SEVERITIES[found.severity], source="mentals")


def _publish(ls: AgentServer, uri: str, found: list[types.Diagnostic]) -> None:
    ls.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found))


async def _changed(ls: AgentServer, params: types.DidChangeTextDocumentParams) -> None:
    await _check(ls, params.text_document.uri)


async def _opened(ls: AgentServer, params: types.DidOpenTextDocumentParams) -> None:
    await _check(ls, params.text_document.uri)


async def _saved(ls: AgentServer, params: types.DidSaveTextDocumentParams) -> None:
    """Any open file may import the one that was saved."""
    await asyncio.gather(*(_check(ls, each.uri) for each in ls.workspace.text_documents.values()))


def _closed(ls: AgentServer, params: types.DidCloseTextDocumentParams) -> None:
    _publish(ls, params.text_document.uri, [])


def _complete(
    ls: AgentServer, params: types.TextDocumentPositionParams
) -> list[types.CompletionItem]:
    words = completions(*ls.cursor(params)).items()
    return [types.CompletionItem(word, detail=remark) for word, remark in words]


def _hover(ls: AgentServer, params: types.TextDocumentPositionParams) -> types.Hover | None:
    document, line, offset = ls.cursor(params)
    if (symbol := symbols.symbol_at(document, line, offset)) is None:
        return None
    text = symbols.description_of(document, symbol)
    return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text))


def _definition(ls: AgentServer, params: types.TextDocumentPositionParams) -> types.Location | None:
    document, line, offset = ls.cursor(params)
    if (at := symbols.definition_of(document, symbols.symbol_at(document, line, offset))) is None:
        return None
    return types.Location(ls.uri_of(at.file), ls.range_of(at, ls.text_of(at.file).split("\n")))


def _rename(ls: AgentServer, params: types.RenameParams) -> types.WorkspaceEdit:
    document, line, offset = ls.cursor(
        types.TextDocumentPositionParams(params.text_document, params.position)
    )
    symbol = symbols.symbol_at(document, line, offset)
    try:
        edits = renaming.rename(document, symbol, params.new_name, ls.agents_beside(document))
    except UsageError as error:
        raise JsonRpcException(error.message, types.LSPErrorCodes.RequestFailed) from None
    lines = {path: ls.text_of(path).split("\n") for path in {at.file for at in edits}}
    changes = defaultdict(list)
    for at, text in edits.items():
        changes[ls.uri_of(at.file)].append(types.TextEdit(ls.range_of(at, lines[at.file]), text))
    return types.WorkspaceEdit(dict(changes))


def serve(version: str, taken_flags: Container[str]) -> None:
    server = AgentServer(version, taken_flags)
    triggers = types.CompletionOptions(trigger_characters=["#", ":", ",", "{", " "])
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(_opened)
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(_changed)
    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(_saved)
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(_closed)
    server.feature(types.TEXT_DOCUMENT_COMPLETION, triggers)(_complete)
    server.feature(types.TEXT_DOCUMENT_HOVER)(_hover)
    server.feature(types.TEXT_DOCUMENT_DEFINITION)(_definition)
    server.feature(types.TEXT_DOCUMENT_RENAME)(_rename)
    server.start_io()
