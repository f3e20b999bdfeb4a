from graphql import Source, SourceLocation


class CountedSource(Source):
    """Locates errors quickly. graphql-core's Source rescans all earlier lines for each error, on the event loop."""

    def __init__(self, body: str) -> None:
        super().__init__(body)
        self._located: dict[int, SourceLocation] = {}

    def get_location(self, position: int) -> SourceLocation:
        if position not in self._located:
            body, (start, line, line_start) = self.body, self._nearest_before(position)
            line += body.count("\n", start, position) + body.count("\r", start, position)
            line -= body.count("\r\n", start, position)
            line_start = max(line_start, *(body.rfind(end, start, position) + 1 for end in "\n\r"))
            self._located[position] = SourceLocation(line, position + 1 - line_start)
        return self._located[position]

    def _nearest_before(self, position: int) -> tuple[int, int, int]:
        """A position to count on from, with its line and where that begins."""
        start = max((each for each in list(self._located) if each < position), default=0)
        line, column = self._located.get(start, (1, 1))
        return start, line, start + 1 - column
