library_sources += files('anneal.c', 'enumerate.c', 'evaluate.c', 'independent.c', 'pseudo.c')
