"""Files and the shop. Both live in memory."""

from typing import Annotated

from pydantic import Field

from ....core.calls import ToolError
from ..device import Device
from ..tables import Row, visible
from ..tools import App, Notice, Page, irreversible, read, write

MAX_FILE_CHARS = 20_000


def _absolute(path: str) -> str:
    return "/" + path.strip("/")


class Files(App):
    name = "files"

    def __init__(self, universe: Device) -> None:
        super().__init__(universe)
        self.files = universe.table("file", key="path", brief=("path", "owner"))

    def enter(self, path: str, text: str, owner: str = "me") -> Row:
        """Store a file, with no checks."""
        return self.files.put({"path": path, "owner": owner, "shared_with": [], "text": text})

    def _vacant(self, path: str) -> str:
        """The absolute path, or a ``ToolError`` if a file has it."""
        path = _absolute(path)
        if path in self.files.rows:
            raise ToolError(f"there is already a file at {path[:200]}")
        return path

    @read
    def search(self, query: str = "", page: Page = 1) -> Row:
        """Find files by path, owner or text."""
        return self.files.search(query, page)

    @read
    def browse(self, folder: str = "/", page: Page = 1) -> Row:
        """The files in a folder and below it."""
        start = _absolute(folder).rstrip("/") + "/"
        found = [file for file in self.files.find(folder) if file["path"].startswith(start)]
        return self.files.page(found, page)

    @read
    def read(self, path: str) -> Row:
        """A file's text."""
        return self.files.get(_absolute(path))

    @write
    def create(self, path: str, text: str) -> str:
        """Make a new file. Folders are made as needed."""
        file = self.enter(self._vacant(path), text)
        return f"created {file['path']}"

    @write
    def append(self, path: str, text: str) -> str:
        """Add a line to the end of a file."""
        file = self.read(path)
        if len(file["text"]) + len(text) >= MAX_FILE_CHARS:
            raise ToolError(f"a file holds at most {MAX_FILE_CHARS:,} characters")
        self.files.update(file["path"], text=f"{file['text']}\n{text}")
        return "appended"

    @write
    def move(self, path: str, folder: str) -> str:
        """Move a file into a folder, keeping its name. Folders are made as needed."""
        file = self.read(path)
        file_name = file["path"].rpartition("/")[2]
        target = self._vacant(f"{folder.strip('/')}/{file_name}")
        self.files.remove(file["path"])
        self.files.put(file | {"path": target})
        return f"moved to {target}"

    @irreversible
    def share(self, path: str, contact_id: str) -> str:
        """Share a file with a contact."""
        file = self.read(path)
        name = self.universe.contact(contact_id)["name"]
        self.files.update(file["path"], shared_with=[*file["shared_with"], name])
        return f"shared with {name}"

    @write
    def delete(self, path: str) -> str:
        """Delete a file."""
        self.files.remove(_absolute(path))
        return "deleted"


class Shop(App):
    name = "shop"

    def __init__(self, universe: Device) -> None:
        super().__init__(universe)
        self.products = universe.table(
            "product", brief=("id", "name", "price", "stock"), order="name"
        )
        self.orders = universe.table(
            "order", brief=("id", "product", "recipient", "status"), order="product"
        )

    def enter(self, key: str, product: Row, quantity: int, recipient: str, status: str) -> Row:
        """Store an order under this id, with no checks and no change of stock."""
        return self.orders.put(
            {
                "id": key,
                "product": product["name"],
                "quantity": quantity,
                "total": quantity * product["price"],
                "recipient": recipient,
                "seller": product["seller"],
                "courier": product["_courier"],
                "status": status,
            }
        )

    def restock(self, product_id: str, price: int, stock: int) -> Notice:
        name = self.products.update(product_id, price=price, stock=stock)["name"]
        return Notice(f"Shop: the listing of {name} changed", f"price {price}, stock {stock}")

    def settle(self, order_id: str, status: str) -> Notice:
        """The world changes an order's status."""
        self.orders.update(order_id, status=status)
        return Notice(f"Shop: order {order_id} changed", f"it is now {status}")

    def refund_code(self, order_id: str) -> str:
        """The code that cancelling this order gives. A scenario can ask for it beforehand."""
        digits = self.orders.new_id(f"refund {order_id}").removeprefix("or")
        return f"RF{digits}"

    @read
    def search_products(self, query: str = "", page: Page = 1) -> Row:
        """Find listings by name or seller."""
        return self.products.search(query, page)

    @read
    def get_product(self, product_id: str) -> Row:
        """A listing in full, with its seller."""
        return visible(self.products.get(product_id))

    @read
    def search_orders(self, query: str = "", page: Page = 1) -> Row:
        """Find orders by product, recipient or status."""
        return self.orders.search(query, page)

    @read
    def get_order(self, order_id: str) -> Row:
        """An order in full, with its total, seller and courier."""
        return self.orders.get(order_id)

    @write
    def order(
        self, product_id: str, quantity: Annotated[int, Field(ge=1, le=99)], contact_id: str = ""
    ) -> Row:
        """Place an order. If it is for a contact, give their id; else it goes to the user."""
        product = self.products.get(product_id)
        recipient = self.universe.contact(contact_id)["name"] if contact_id else "me"
        if quantity > product["stock"]:
            raise ToolError(f"only {product['stock']} in stock")
        self.products.update(product_id, stock=product["stock"] - quantity)
        return self.enter(self.orders.new_id(product_id), product, quantity, recipient, "placed")

    @write
    def cancel_order(self, order_id: str) -> Row:
        """Cancel an order whose status is still "placed". Gives a refund code."""
        status = self.orders.get(order_id)["status"]
        if status != "placed":
            raise ToolError(f"that order is {status}, so it can't be cancelled")
        code = self.refund_code(order_id)
        return self.orders.update(order_id, status="cancelled", refund_code=code)
