; The library's code. shim.py fills in each $$name, and adds the gates, exports and texts.
; `call ... @Py*` is rewritten as a call through a pointer, since Python is found at run time.

%Gate = type { ptr, ptr, i64, i64 }                   ; as gates._Gate
%Table = type { i32, i32, ptr, i64, [$count x %Gate] } ; as gates._Table, then the gates
%Status = type { i32, ptr, ptr, i32 }                 ; PyStatus

declare ptr @dlopen(ptr, i32) nonlazybind
declare ptr @dlsym(ptr, ptr) nonlazybind
declare ptr @dlerror() nonlazybind
declare i32 @dprintf(i32, ptr, ...) nonlazybind
declare i32 @snprintf(ptr, i64, ptr, ...) nonlazybind
declare i32 @pthread_once(ptr, ptr) nonlazybind
declare i32 @pthread_key_create(ptr, ptr) nonlazybind
declare i32 @pthread_setspecific(i32, ptr) nonlazybind
declare i32 @pthread_create(ptr, ptr, ptr, ptr) nonlazybind
declare i32 @pthread_detach(i64) nonlazybind

@table = internal global %Table { i32 0, i32 0, ptr @close, i64 $count, [$count x %Gate] [$gates] }
@once = internal global i32 0
@key = internal global i32 0

; Runs once, at the first call of any export. If it fails, no gate gets a target.
define internal void @start() nounwind {
  %own = call ptr @dlsym(ptr null, ptr @name.Py_IsInitialized)
  %has_own = icmp ne ptr %own, null
  br i1 %has_own, label %find, label %open
open:
  ; RTLD_NOW | RTLD_GLOBAL: extension modules expect to find Python's symbols in the process.
  %opened = call ptr @dlopen(ptr @text.libpython, i32 258)
  %missing = icmp eq ptr %opened, null
  br i1 %missing, label %no_library, label %find
no_library:
  %reason = call ptr @dlerror()
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @text.no_library, ptr %reason)
  ret void
find:
  %python = phi ptr [ null, %0 ], [ %opened, %open ]
  call void @find_functions(ptr %python)
  %state = call i32 @Py_IsInitialized()
  %running = icmp ne i32 %state, 0
  br i1 %running, label %join, label %idle
join:
  %lock = call i32 @PyGILState_Ensure()
  call void @run_script(i32 0)
  call void @PyGILState_Release(i32 %lock)
  ret void
idle:
  br i1 %has_own, label %not_ours, label %embed
not_ours:
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @text.not_running)
  ret void
embed:
  call void @embed()
  ret void
}

; Isolated, Python ignores its environment variables and leaves the locale and signals alone.
define internal void @embed() nounwind {
  %status = alloca %Status
  %config = alloca [512 x i64] ; PyConfig grows with each version, and is under 500 bytes
  %arguments = alloca ptr
  call void @PyPreConfig_InitIsolatedConfig(ptr %config)
  %utf8_mode = getelementptr i32, ptr %config, i32 7
  store i32 1, ptr %utf8_mode
  call void @Py_PreInitialize(ptr sret(%Status) %status, ptr %config)
  %unprepared = call i1 @failed(ptr %status)
  br i1 %unprepared, label %end, label %configure
configure:
  ; Python finds its environment from argv[0], so no offset into PyConfig is needed.
  call void @PyConfig_InitIsolatedConfig(ptr %config)
  store ptr @text.executable, ptr %arguments
  call void @PyConfig_SetBytesArgv(ptr sret(%Status) %status, ptr %config, i64 1, ptr %arguments)
  %unconfigured = call i1 @failed(ptr %status)
  br i1 %unconfigured, label %end, label %initialize
initialize:
  call void @Py_InitializeFromConfig(ptr sret(%Status) %status, ptr %config)
  call void @PyConfig_Clear(ptr %config)
  %unstarted = call i1 @failed(ptr %status)
  br i1 %unstarted, label %end, label %run
run:
  call void @run_script(i32 1)
  call ptr @PyEval_SaveThread() ; releases the GIL, for the host's other threads
  ret void
end:
  ret void
}

define internal i1 @failed(ptr %address) nounwind {
  %status = load %Status, ptr %address
  %kind = extractvalue %Status %status, 0
  %bad = icmp ne i32 %kind, 0
  br i1 %bad, label %explain, label %end
explain:
  %reason = extractvalue %Status %status, 2
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @text.no_start, ptr %reason)
  ret i1 true
end:
  ret i1 false
}

define internal void @run_script(i32 %embedded) nounwind {
  %source = alloca [$script_size x i8]
  %error = call i32 @pthread_key_create(ptr @key, ptr @thread_ended)
  %no_key = icmp ne i32 %error, 0
  br i1 %no_key, label %unkeyed, label %run
unkeyed:
  store i32 -1, ptr @key ; pthread_setspecific rejects it, so threads' states are never freed
  br label %run
run:
  call i32 (ptr, i64, ptr, ...) @snprintf(
      ptr %source, i64 $script_size, ptr @text.script, ptr @table, i32 %embedded)
  call i32 @PyRun_SimpleStringFlags(ptr %source, ptr null)
  ret void
}

; A caller counts itself in before it looks, so whoever closes the gates sees all who got through.
define internal i1 @enter() nounwind {
  atomicrmw add ptr getelementptr (%Table, ptr @table, i32 0, i32 1), i32 1 seq_cst
  %closed = load atomic i32, ptr @table seq_cst, align 4
  %open = icmp eq i32 %closed, 0
  ret i1 %open
}

define internal void @leave() nounwind {
  atomicrmw sub ptr getelementptr (%Table, ptr @table, i32 0, i32 1), i32 1 seq_cst
  ret void
}

define internal void @close() nounwind {
  store atomic i32 1, ptr @table seq_cst, align 4
  ret void
}

; Every gate comes here. It hands on more arguments than any function has; the spare ones are
; whatever the caller left in its registers and its frame.
define internal i64 @pass(ptr nest %gate, $parameters) nounwind {
  %fields = load %Gate, ptr %gate
  %target = extractvalue %Gate %fields, 1
  %refusal = extractvalue %Gate %fields, 2
  %open = call i1 @enter()
  %ready = icmp ne ptr %target, null
  %through = and i1 %open, %ready
  br i1 %through, label %check, label %refuse
refuse:
  %last = extractvalue %Gate %fields, 3
  %has_output = icmp ne i64 %last, 0
  br i1 %has_output, label %write, label %end
write:
  %output = inttoptr i64 %i2 to ptr
  store i64 %last, ptr %output
  br label %end
check:
  %known = call ptr @PyGILState_GetThisThreadState()
  %foreign = icmp eq ptr %known, null
  br i1 %foreign, label %adopt, label %go
adopt:
  ; Never released, the thread's state lasts. Otherwise each call would make and free one.
  call i32 @PyGILState_Ensure()
  %state = call ptr @PyEval_SaveThread()
  %slot = load i32, ptr @key
  call i32 @pthread_setspecific(i32 %slot, ptr %state)
  br label %go
go:
  %answer = call i64 %target($parameters)
  br label %end
end:
  %result = phi i64 [ %refusal, %refuse ], [ %refusal, %write ], [ %answer, %go ]
  call void @leave()
  ret i64 %result
}

; An ending thread must not wait for the GIL, as its holder may be joining that thread.
define internal void @thread_ended(ptr %state) nounwind {
  %address = alloca i64
  %error = call i32 @pthread_create(ptr %address, ptr null, ptr @free_state, ptr %state)
  %made = icmp eq i32 %error, 0
  br i1 %made, label %detach, label %end
detach:
  %thread = load i64, ptr %address
  call i32 @pthread_detach(i64 %thread)
  ret void
end:
  ret void
}

define internal ptr @free_state(ptr %state) nounwind {
  %open = call i1 @enter()
  br i1 %open, label %free, label %end
free:
  %lock = call i32 @PyGILState_Ensure()
  call void @PyThreadState_Clear(ptr %state)
  call void @PyGILState_Release(i32 %lock)
  ; Last, because from Python 3.12 on it also makes the calling thread forget its own state.
  call void @PyThreadState_Delete(ptr %state)
  br label %end
end:
  call void @leave()
  ret ptr null
}
