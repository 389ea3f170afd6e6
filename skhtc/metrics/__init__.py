from ._scores import *
from ._probabilities import *
from ._scorer import *
