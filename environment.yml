# All that tpcd's build and its C tests need, without root; see docs/building.md.
name: tpcd
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler # for nvcc
  - cmake>=3.20
  - make
  - pkg-config
  - json-c
  - liblapacke=*=*netlib # the build that has the headers
  - libmicrohttpd
  - libuv
  - msgpack-c
  - ncurses
  - nettle
  - xxhash
  - zeromq
  # for the tests
  - check
  - msgpack-python
  - numpy
  - pytest
  - python>=3.11
  - pyzmq
