# What running as a service needs: metrics over HTTP, systemd's notifications, and `tpcd top`.
pkg_check_modules(SERVICE REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd libsystemd ncursesw)
target_link_libraries(tpcd_daemon PUBLIC PkgConfig::SERVICE)

# systemd looks in lib, whatever the platform's folder for libraries is.
install(FILES tpcd.service DESTINATION lib/systemd/system)
