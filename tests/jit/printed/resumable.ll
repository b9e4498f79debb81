define i32 @kernel(ptr %parameter1, ptr %parameter2) #0 {
%var5 = alloca i32
%var19 = alloca i32
%v1 = icmp ne ptr %parameter1, null
br i1 %v1, label %end22, label %v2
v2:
ret i32 192
v3:
br label %end22
end22:
%v5 = getelementptr i8, ptr %parameter1, i64 64
%v6 = getelementptr i8, ptr %parameter2, i32 4
%v7 = getelementptr i8, ptr %parameter2, i32 8
%v8 = load i32, ptr %parameter1, align 1
switch i32 %v8, label %begin [i32 1, label %resume1]
begin:
%v11 = load i32, ptr %parameter2, align 1
store i32 %v11, ptr %var5
%v13 = load i32, ptr %v6, align 1
store i32 %v13, ptr %var19
%v15 = load i32, ptr %v7, align 1
store i32 %v15, ptr %v5, align 1
%v17 = getelementptr i8, ptr %parameter1, i64 128
%v18 = load i32, ptr %var5
store i32 %v18, ptr %v17, align 1
%v20 = getelementptr i8, ptr %parameter1, i64 132
%v21 = load i32, ptr %var19
store i32 %v21, ptr %v20, align 1
store i32 1, ptr %parameter1, align 1
ret i32 1
resume1:
%v25 = getelementptr i8, ptr %parameter1, i64 128
%v26 = load i32, ptr %v25, align 1
store i32 %v26, ptr %var5
%v28 = getelementptr i8, ptr %parameter1, i64 132
%v29 = load i32, ptr %v28, align 1
store i32 %v29, ptr %var19
%v31 = load i32, ptr %var5
%v32 = load i32, ptr %var19
%v33 = add i32 %v31, %v32
%v34 = load i32, ptr %v5, align 1
%v35 = add i32 %v33, %v34
store i32 %v35, ptr %v6, align 1
ret i32 0
v37:
unreachable
}
attributes #0 = { noinline nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512" "no-builtins" "no-jump-tables"="true" }
