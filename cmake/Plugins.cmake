# A plug-in calls the public functions of whatever loads it. A target that links the library
# statically must therefore keep them all, and export them.
function(wick_host_plugins target)
  target_link_options(${target} PRIVATE LINKER:--whole-archive $<TARGET_FILE:wick_static>
                      LINKER:--no-whole-archive LINKER:--export-dynamic)
endfunction()
