/* What the learning curves of each kind of training show. */
#ifndef HM_COMMAND_FIGURES_H
#define HM_COMMAND_FIGURES_H

#include "curves.h"

curve_measure measure_rbm, measure_network;

#endif
