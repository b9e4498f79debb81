define i32 @kernel(i32 %parameter1) #0 {
%var14 = alloca i32
%var18 = alloca i32
%v1 = icmp sgt i32 %parameter1, 0
store i32 0, ptr %var14
store i32 0, ptr %var18
%v5 = xor i1 %v1, 1
br i1 %v5, label %end3, label %v6
v6:
%v7 = call fastcc {i32, i32} @sub0(i32 %parameter1)
%v8 = extractvalue {i32, i32} %v7, 0
store i32 %v8, ptr %var14
%v10 = extractvalue {i32, i32} %v7, 1
store i32 %v10, ptr %var18
br label %end3
end3:
%v13 = load i32, ptr %var14
%v14 = call fastcc {i32, i32} @sub0(i32 %v13)
%v15 = extractvalue {i32, i32} %v14, 0
%v16 = load i32, ptr %var18
%v17 = add i32 %v15, %v16
ret i32 %v17
v18:
unreachable
}
define internal fastcc {i32, i32} @sub0(i32 %parameter1) #0 {
%v1 = and i32 %parameter1, 4
%v2 = getelementptr i8, ptr @table0, i32 %v1
%v3 = load i32, ptr %v2, align 1
%v4 = add i32 %parameter1, 1
%v5.1 = insertvalue {i32, i32} poison, i32 %v3, 0
%v5 = insertvalue {i32, i32} %v5.1, i32 %v4, 1
ret {i32, i32} %v5
v6:
unreachable
}
@table0 = private constant [8 x i8] c"\01\02\03\04\05\06\07\08", align 64
attributes #0 = { noinline nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512" "no-builtins" "no-jump-tables"="true" }
