"""The count of an extraction's retries, and when a request pays one."""


class Retries:
    """Two kinds of request share this count, and pay at different times.

    A request to write a refused reply anew is a retry whatever comes of it, so it pays before it
    is sent. A follow-up asks for what a list still lacks, and is free if it brings some of that.
    Only its reply can tell, so it pays afterwards.
    """

    def __init__(self, count: int) -> None:
        self._left = count

    @property
    def are_spent(self) -> bool:
        return self._left <= 0

    def pay_before_asking_again(self) -> None:
        self._left -= 1

    def pay_after_follow_up(self, has_progress: bool) -> None:
        if not has_progress:
            self._left -= 1
