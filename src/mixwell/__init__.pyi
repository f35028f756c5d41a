from . import chains as chains
from . import datasets as datasets
