from .constancy import color_constancy
from .files import read_image, write_image

__all__ = ["color_constancy", "read_image", "write_image"]
