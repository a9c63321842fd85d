from ..parsed import ParsedStore


class RawStore(ParsedStore):
    is_present = False
