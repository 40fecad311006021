"""The built-in apps."""

from .belongings import Files, Shop
from .messaging import Chats, Contacts, Email, User
from .planning import Bookings, Calendar, Todo

APPS = (Contacts, Chats, Email, Calendar, Todo, Files, Shop, Bookings, User)
