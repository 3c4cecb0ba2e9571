/* A library with nothing in it. Its place in the loader's list is all that it is for; see
 * src/memory/cuda_driver.c.
 */
typedef int NothingButAMarker;
