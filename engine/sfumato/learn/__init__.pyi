from .c_means import FuzzyCMeans as FuzzyCMeans
