from .enciphering import encipher as encipher
from .model import LanguageModel as LanguageModel
from .model import english as english
from .result import Decipherment as Decipherment
from .solving import decipher as decipher
