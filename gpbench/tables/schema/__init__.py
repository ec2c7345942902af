"""What a table's cells and columns mean. A cell is a number or a time only if it plainly is one."""

from gpbench.tables.schema.cells import Kind
from gpbench.tables.schema.fields import Field, Role, Schema

__all__ = ["Field", "Kind", "Role", "Schema"]
