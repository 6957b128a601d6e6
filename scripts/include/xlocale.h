/* Stands in for the header that glibc 2.26 merged into locale.h. */
#include <locale.h>
