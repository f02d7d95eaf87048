from .loop import train as train
from .results import Progress as Progress
from .results import Trained as Trained
from .run import Run as Run
from .schedule import Schedule as Schedule
from .stacks import pretrain_stack as pretrain_stack
from .streams import Stream as Stream
