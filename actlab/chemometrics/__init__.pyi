from .compression.model import Compression, compress_spectra
from .nlpca.fitting import fit_nlpca
from .nlpca.model import NLPCA
from .nnpls.fitting import fit_nnpls
from .nnpls.model import NNPLSModel

__all__ = ["NLPCA", "Compression", "NNPLSModel", "compress_spectra", "fit_nlpca", "fit_nnpls"]
