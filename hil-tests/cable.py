"""A serial cable that can be made to misbehave, between the daemon and a board."""

import contextlib
import os
import select
import threading
import tty


class Cable:
    def __init__(self, board_port):
        self._board = os.open(board_port, os.O_RDWR | os.O_NOCTTY)
        self._host, self._slave = os.openpty()
        tty.setraw(self._slave)
        tty.setraw(self._board)
        self.path = os.ttyname(self._slave)
        self.to_board = self.to_host = lambda data: data
        self._closing = False
        self._thread = threading.Thread(target=self._carry)
        self._thread.start()

    def _carry(self):
        with contextlib.suppress(OSError):
            while not self._closing:
                for end in select.select([self._board, self._host], [], [], 0.05)[0]:
                    data = os.read(end, 4096)
                    if end == self._host:
                        os.write(self._board, self.to_board(data))
                    else:
                        os.write(self._host, self.to_host(data))

    def close(self):
        self._closing = True
        self._thread.join()
        for descriptor in (self._board, self._host, self._slave):
            os.close(descriptor)
