cmake_minimum_required(VERSION 3.16)
project(consumer C)

find_package(tpcd 0.1 REQUIRED)
add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE tpcd::tpcd)
