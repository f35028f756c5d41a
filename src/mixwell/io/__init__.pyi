from .arrays import read_matrix as read_matrix
from .arrays import read_signal as read_signal
from .output import check_outputs as check_outputs
from .output import write_csv as write_csv
from .tables import read_table as read_table
from .text import read_text as read_text
from .words import printable as printable
