"""The unified db of msprof, or the framework's db that is made from it."""

from contextlib import AbstractContextManager

from .folder import Folder
from .parser_table import ParserTable
from .sqlite import open_database
from .store import ExportStore, Tables


class UnifiedDbStore(ExportStore):
    source = "db"

    def open(self, folder: Folder, source: ParserTable) -> AbstractContextManager[Tables]:
        return open_database(self.location)
