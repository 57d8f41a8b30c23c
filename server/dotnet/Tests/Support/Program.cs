return TestRunner.RunAll(args);
