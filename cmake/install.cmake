# Installs everything besides the programs, the libraries and the header, and configures the
# packages. The installed files can be moved, except the systemd units, which hold the path of
# kcached.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kcache)
write_basic_package_version_file(kcacheConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT kcacheTargets NAMESPACE kcache:: DESTINATION ${package_folder})
install(FILES cmake/kcacheConfig.cmake cmake/kcacheEmbed.cmake cmake/kcacheFunctions.cmake
    ${PROJECT_BINARY_DIR}/kcacheConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH KCACHE_LIB_TO_INCLUDE ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/kcache.pc.in kcache.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kcache.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(NOT CMAKE_CROSSCOMPILING)
    add_custom_command(OUTPUT kcache.1 COMMAND kcache_cli --manual > kcache.1 DEPENDS kcache_cli)
    add_custom_target(kcache_manual ALL DEPENDS kcache.1)
    install(FILES ${PROJECT_BINARY_DIR}/kcache.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
install(FILES docs/man/libkcache.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
install(FILES docs/man/kcached.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/kcache)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/kcache PATTERN man EXCLUDE)
install(FILES cli/completion.bash RENAME kcache
    DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/bash-completion/completions)

configure_file(cmake/finish.cmake.in finish.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/finish.cmake)

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR DEB)
    set(CPACK_PACKAGE_CONTACT "The kcache developers")
    set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/packaging.cmake)
    set(CPACK_STRIP_FILES ON)
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
        "A daemon compiles CUDA source with NVRTC once, and serves the code to a small C library.")
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
    set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
    set(CPACK_DEBIAN_PACKAGE_DEPENDS libstdc++6)
    include(CPack)
endif()
