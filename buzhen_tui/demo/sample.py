"""The demo's small project, and the files that the scripted lanes add to it."""

FILES = {
    "README.md": "# shop-api\n\nA tiny order service. Test it with `python3 -m unittest`.\n",
    ".gitignore": "__pycache__/\n.env\n",
    ".env": "PAYMENT_KEY=demo-secret-that-no-model-sees\n",
    "shop/__init__.py": "",
    "shop/app.py": '''"""Routes a request to its handler."""

ORDERS = {1: "tea", 2: "rice"}


def handle(client, path):
    if path == "/orders":
        return 200, sorted(ORDERS.values())
    return 404, "not found"
''',
    "tests/__init__.py": "",
    "tests/test_app.py": """import unittest

from shop.app import handle


class Routes(unittest.TestCase):
    def test_orders(self):
        self.assertEqual(handle("a", "/orders"), (200, ["rice", "tea"]))
""",
}

BUCKET = '''"""A token bucket for each client. It refills lazily, so no timer is needed."""

import time


class Bucket:
    def __init__(self, size=60, per_second=1.0, clock=time.monotonic):
        self.size, self.per_second, self.clock = size, per_second, clock
        self.left, self.seen = float(size), clock()

    def take(self):
        now = self.clock()
        earned = (now - self.seen) * self.per_second
        self.left = min(self.size, self.left + earned)
        self.seen = now
        if self.left < 1:
            return False
        self.left -= 1
        return True
'''

BUCKET_TEST = """import unittest

from shop.limit import Bucket


class Buckets(unittest.TestCase):
    def test_runs_dry_and_refills(self):
        now = [0.0]
        bucket = Bucket(2, 1.0, lambda: now[0])
        self.assertEqual([bucket.take() for _ in range(3)], [True, True, False])
        now[0] = 1.0
        self.assertTrue(bucket.take())
"""

BANNER = """<div class="quota" role="status">
  <strong>You are near your limit.</strong> 请稍后再试。
</div>
"""

SETTINGS = '"""Limits for each client."""\n\nBURST = 60\nPER_SECOND = 1.0\n'

GUIDE = "# Rate limits\n\nEach client may send 60 requests at once, and one a second after that.\n"

LOAD_TEST = """import unittest

from shop.limit import Bucket
from shop.settings import BURST


class Load(unittest.TestCase):
    def test_a_burst_is_capped(self):
        bucket = Bucket(BURST, 0)
        self.assertEqual(sum(bucket.take() for _ in range(1000)), BURST)
"""

SLASH_TEST = """import unittest

from shop.app import handle


class Slash(unittest.TestCase):
    def test_a_last_slash_is_ignored(self):
        self.assertEqual(handle("a", "/orders/")[0], 200)
"""
