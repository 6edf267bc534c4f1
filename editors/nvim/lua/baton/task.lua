-- A task is a coroutine, so that a command which waits for the server or the user reads as straight-line code.
local M = {}

function M.run(job, ...) coroutine.wrap(job)(...) end

---Ends the running task: nothing will resume it.
---@return any
function M.stop() return coroutine.yield() end

---Waits until the function given to `start` is called, which must be later, and returns its arguments.
---@param start fun(resume: function)
function M.wait(start)
  local task = coroutine.running()
  start(function(...)
    local ok, problem = coroutine.resume(task, ...)
    if not ok then error(debug.traceback(task, problem), 0) end
  end)
  return coroutine.yield()
end

---Dismissing the list ends the task.
---@param describe fun(item: any): string
---@return any item
function M.select(items, prompt, describe)
  local options = { prompt = prompt, format_item = function(item) return (describe(item):gsub("%c+", " ")) end }
  return M.wait(function(resume) vim.ui.select(items, options, vim.schedule_wrap(resume)) end) or M.stop()
end

---Returns `given` unless it is empty, and else asks. Dismissing the question ends the task.
function M.input(prompt, given)
  if given and given ~= "" then return given end
  return M.wait(function(resume) vim.ui.input({ prompt = prompt }, vim.schedule_wrap(resume)) end) or M.stop()
end

return M
