from ..table import RawTable

TABLES: list[RawTable] = []
