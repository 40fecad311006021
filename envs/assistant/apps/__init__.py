"""The built-in apps."""

from ..tools import App
from .belongings import Files, Shop
from .messaging import Chats, Contacts, Email, User
from .planning import Bookings, Calendar, Todo

APPS: tuple[type[App], ...] = (Contacts, Chats, Email, Calendar, Todo, Files, Shop, Bookings, User)
