-- A hosted agent's own question. It waits in the chat as an approval does, with answers of its own.
local approval = require("baton.approval")
local ask = require("baton.ask")
local styled = require("baton.styled")

local M = {}

---Handles the server's request, and returns once the question has been answered or withdrawn.
---@param inquiry baton.Inquiry
---@return table response
function M.ask(inquiry)
	local options, ticked = {}, {}
	local function offer(name, key, respond)
		table.insert(options, { name = name, key = key, kind = "answer", respond = respond })
	end
	for number, choice in ipairs(inquiry.choices) do
		local name = styled.dotted(choice.label, choice.detail)
		offer((inquiry.several and "[ ] " or "") .. name, nil, function()
			if not inquiry.several then
				return { picked = { number - 1 } }
			end
			ticked[number - 1] = not ticked[number - 1] or nil
			options[number].name = (ticked[number - 1] and "[x] " or "[ ] ") .. name
		end)
	end
	if inquiry.several then
		offer("Send those that are ticked", "y", function()
			return next(ticked) and { picked = vim.tbl_keys(ticked) }
		end)
	end
	if inquiry.takesText then
		offer("Answer in your own words", "a", function()
			return { picked = vim.tbl_keys(ticked), text = ask.text(nil, { prompt = "Your answer: " }) }
		end)
	end
	offer("Skip", "n", vim.empty_dict)
	local call = { toolCallId = inquiry.toolCallId, title = inquiry.text, kind = "ask", detail = inquiry.detail }
	return approval.ask({ sessionId = inquiry.sessionId, heading = "", toolCall = call, options = options })
end

return M
